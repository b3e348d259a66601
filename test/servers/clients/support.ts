// Real client packages against servers on loopback. They are too heavy for devDependencies, so they are installed here.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Judge } from '../../../src/core/outcomes/judge.ts';
import { LOOPBACK, npmPackages } from '../../../servers/support/index.ts';

const PACKAGES = [
  '@ai-sdk/openai@4.0.145',
  '@anthropic-ai/sdk@1.25.0',
  '@aws-sdk/client-dynamodb@3.1189.0',
  // These two are released daily, and a registry's mirror may have one before the other.
  '@aws-sdk/core@3.982.2',
  '@aws-sdk/xml-builder@3.972.45',
  '@azure/core-rest-pipeline@1.24.0',
  '@azure/cosmos@4.9.3',
  '@discordjs/rest@2.6.3',
  '@elastic/elasticsearch@9.4.3',
  '@google/genai@3.12.0',
  '@grpc/grpc-js@1.14.7',
  '@octokit/request@10.0.19',
  '@shopify/shopify-api@15.0.0',
  '@slack/web-api@8.8.0',
  'ai@7.1.21',
  'axios@1.23.0',
  'gaxios@7.3.1',
  'got@14.6.6',
  'ky@1.14.3',
  'mongodb@7.10.1',
  'node-fetch@3.3.2',
  'openai@6.49.0',
  'redis@6.4.0',
  'stripe@23.4.0',
  'superagent@10.4.2',
];

// Every client is given its credentials and its address. This keeps AWS's from looking for any.
process.env.AWS_EC2_METADATA_DISABLED = 'true';

const loader = join(await npmPackages('clients', PACKAGES), 'node_modules', 'load.mjs');
writeFileSync(loader, 'export const load = (name) => import(name);');
export const { load } = await import(loader);

async function listen(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, LOOPBACK), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

export const urlOf = (port) => `http://${LOOPBACK}:${port}`;

/** The URL of an HTTP server that lasts as long as the test. */
export const serve = async (respond) => urlOf(await listen(createServer(respond)));

/** The port of a server that accepts connections and says nothing. */
export const silentPort = () => listen(createTcpServer());

export const reply =
  (status, headers = {}, body = {}) =>
  (_request, response) =>
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));

export const createJudge = (clock) =>
  new Judge(undefined, {
    clock: { now: () => performance.now(), wall: Date.now, ...clock },
    reportFault(_part, fault) {
      throw new Error(fault);
    },
  });

export async function verdictOf(call) {
  const result = await Promise.resolve()
    .then(call)
    .then(
      (value) => ({ ok: true, value }),
      (error) => ({ ok: false, error }),
    );
  return createJudge().verdict(result);
}
