import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, LOOPBACK } from '../../../servers/support/index.ts';
import { load, verdictOf } from './support.ts';

const grpc = await load('@grpc/grpc-js');
const same = (bytes) => bytes;

async function serve(handle) {
  const server = new grpc.Server({ 'grpc.max_receive_message_length': 100 });
  server.register('/any/call', handle, same, same, 'unary');
  onTestFinished(() => server.forceShutdown());
  return promisify(server.bindAsync).call(server, `${LOOPBACK}:0`, grpc.ServerCredentials.createInsecure());
}

function call(port, { bytes = 1, deadline = Infinity, onSent = () => {} } = {}) {
  const client = new grpc.Client(`${LOOPBACK}:${port}`, grpc.credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
  });
  onTestFinished(() => client.close());
  const send = (done) =>
    onSent(client.makeUnaryRequest('/any/call', same, same, Buffer.alloc(bytes), { deadline }, done));
  return verdictOf(() => promisify(send)());
}

test('RESOURCE_EXHAUSTED is a quota, with its wait, unless the message was too large', async () => {
  const metadata = new grpc.Metadata();
  metadata.set('grpc-retry-pushback-ms', '250');
  const port = await serve((_call, done) => done({ code: grpc.status.RESOURCE_EXHAUSTED, details: 'quota', metadata }));
  expect(await call(port)).toMatchObject({ outcome: 'throttled', retryAfterMs: 250 });
  expect(await call(port, { bytes: 200 })).toMatchObject({ outcome: 'failure', unrelatedToLoad: true });
});

test('a refused connection and a deadline are overload, and a cancelled call is ignored', async () => {
  const port = await serve(() => {});
  expect((await call(await freePort())).outcome).toBe('overload');
  expect((await call(port, { deadline: Date.now() + 100 })).outcome).toBe('overload');
  expect((await call(port, { onSent: (sent) => sent.cancel() })).outcome).toBe('ignore');
});
