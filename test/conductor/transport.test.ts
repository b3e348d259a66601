import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { makeCertificate } from '../../servers/support/index.ts';
import { ConductorClient } from '../../src/queues/conductor/client.ts';
import { resolveConnection } from '../../src/queues/conductor/connection.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { FakeServer } from './fake-server.ts';

const { certPath, keyPath, ...identity } = await makeCertificate();

async function serve(tls) {
  const server = await new FakeServer(new VirtualClock(), { tls }).start();
  onTestFinished(() => server.kill());
  return server;
}

function sizes(server, options, names = ['a']) {
  const client = new ConductorClient(
    resolveConnection({ serverUrl: server.url, ...options }),
    server.clock,
    Math.random,
  );
  return client.sizes(names).finally(() => client.close());
}

test('an unknown certificate is refused, unless its authority is given or checks are off', async () => {
  const server = await serve(identity);
  await expect(sizes(server, {})).rejects.toThrow(/No answer from https:.*self.signed/);
  expect(await sizes(server, { tlsCaPath: certPath })).toEqual({ a: 0 });
  expect(await sizes(server, { tlsInsecure: true })).toEqual({ a: 0 });
});

test('a client certificate is presented', async () => {
  const server = await serve({ ...identity, ca: identity.cert, requestCert: true });
  await expect(sizes(server, { tlsCaPath: certPath })).rejects.toThrow('No answer');
  expect(await sizes(server, { tlsCaPath: certPath, tlsCertPath: certPath, tlsKeyPath: keyPath })).toEqual({ a: 0 });
});

test('a proxy carries TLS to the server', async () => {
  const server = await serve(identity);
  const tunnels = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const upstream = connect(new URL(server.url).port, '127.0.0.1');
    for (const end of [socket, upstream]) end.on('error', () => {});
    socket.pipe(upstream).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const proxyUrl = `http://127.0.0.1:${proxy.address().port}`;
  expect(await sizes(server, { tlsCaPath: certPath, proxyUrl })).toEqual({ a: 0 });
  expect(tunnels).toEqual([new URL(server.url).host]);
});

test('names stay text in a URL', async () => {
  const names = ['a&taskType=b', 'é #?', 'eu:1+1'];
  expect(Object.keys(await sizes(await serve(), {}, names))).toEqual(names);
});

test('a redirect is explained', async () => {
  const server = await serve();
  server.intercept = () => ({ status: 301 });
  await expect(sizes(server, {})).rejects.toThrow('set serverUrl to the final address');
});
