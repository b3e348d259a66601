import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { LOOPBACK, makeCertificate } from '../../../servers/support/index.ts';

/** Conductor OSS has neither tokens nor TLS, so this stands before it and asks for both, as Orkes does. */
export async function startGateway(upstream) {
  const { certPath, keyPath, cert, key } = await makeCertificate();
  const credentials = { keyId: 'worker', keySecret: randomUUID() };
  const gateway = { tokens: new Set(), grants: 0, refusals: 0, hides: undefined, paths: new Set() };

  async function serve(incoming, response) {
    const answer = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    const { url, method, headers } = incoming;
    const [path] = url.split('?');
    gateway.paths.add(path);
    if (path === '/api/token') {
      if ((await json(incoming)).keySecret !== credentials.keySecret) return answer(401, { message: 'Unknown key' });
      const token = `token-${++gateway.grants}`;
      gateway.tokens.add(token);
      return answer(200, { token });
    }
    if (!gateway.tokens.has(headers['x-authorization']))
      return (gateway.refusals++, answer(401, { error: 'EXPIRED_TOKEN' }));
    if (path === gateway.hides) return answer(404, {});
    const forward = request(upstream + url, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(forward.on('error', () => response.destroy()));
  }

  const server = createServer({ cert, key, ca: cert, requestCert: true }, (...exchange) => void serve(...exchange));
  await once(server.listen(0, LOOPBACK), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const serverUrl = `https://${LOOPBACK}:${server.address().port}`;
  const options = { serverUrl, ...credentials, tlsCaPath: certPath, tlsCertPath: certPath, tlsKeyPath: keyPath };
  return Object.assign(gateway, { options });
}
