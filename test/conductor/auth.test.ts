import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { fakeStage } from './stage.ts';

const KEY = { keyId: 'the-key', keySecret: 'the-secret' };

/** Guards the worker's routes as Orkes does. Only the newest token is good. */
async function guarded(context, options) {
  const stage = await fakeStage(context);
  const auth = { issued: 0, valid: undefined, refusal: { status: 401, body: { error: 'EXPIRED_TOKEN' } }, down: false };
  stage.server.intercept = ({ path, headers, body }) => {
    if (path === '/api/token') {
      if (auth.down) return { status: 401, body: { message: `No access for ${JSON.stringify(body)}` } };
      auth.valid = `token-${++auth.issued}`;
      return { body: { token: auth.valid } };
    }
    const token = headers['x-authorization'];
    return path.startsWith('/api/tasks') && (!token || token !== auth.valid) ? auth.refusal : undefined;
  };
  const names = [await stage.define(), await stage.define(), await stage.define()];
  const workers = names.map((taskDefName) => ({ taskDefName, execute() {} }));
  const start = () => stage.run(workers, { ...KEY, ...options });
  const works = async () => (await stage.ended(await stage.api.start(names[0]))).status === 'COMPLETED';
  return { ...stage, auth, start, works };
}

test('all workers share one token', async (context) => {
  const { server, start, works, warnings } = await guarded(context);
  start();
  expect(await works()).toBe(true);
  expect(server.requestsTo('/token').map(({ body }) => body)).toEqual([KEY]);
  expect(warnings).toEqual([]);
});

test.for([
  [401, 'EXPIRED_TOKEN'],
  [403, 'INVALID_TOKEN'],
])('a token refused with %i %s is replaced once, and no request fails', async ([status, error], context) => {
  const { auth, start, pass, works, warnings } = await guarded(context);
  start();
  await pass(2000);
  Object.assign(auth, { valid: undefined, refusal: { status, body: { error } } });
  expect(await works()).toBe(true);
  await pass(6000);
  expect([auth.issued, warnings]).toEqual([2, []]);
});

test('a token is renewed on time, and serves on while renewal fails', async (context) => {
  const { auth, start, pass, works, warnings } = await guarded(context, { refreshTokenInterval: 10_000 });
  start();
  await pass(25_000);
  expect(auth.issued).toBe(3);
  auth.down = true;
  await pass(20_000);
  expect([await works(), warnings]).toEqual([true, []]);
});

test('a refused key is tried again with backoff, never shown, and needs no restart', async (context) => {
  const { server, auth, start, pass, works, warnings } = await guarded(context);
  auth.down = true;
  start();
  await pass(30_000);
  expect(server.requestsTo('/token').length).toBeLessThan(12);
  expect(warnings[0].message).toMatch(/POST \/token got status 401.*Check keyId and keySecret/);
  expect(inspect(warnings, { depth: null })).not.toContain(KEY.keySecret);
  auth.down = false;
  expect(await works()).toBe(true);
});

test('a key that lacks a permission does not cause a storm of tokens, and no message shows one', async (context) => {
  const { server, start, pass, warnings } = await guarded(context);
  const guard = server.intercept;
  const denial = ({ headers }) => ({ status: 403, body: { message: `${headers['x-authorization']} may not` } });
  server.intercept = (request) => (request.path === '/api/token' ? guard(request) : denial(request));
  start();
  await pass(10_000);
  expect(server.requestsTo('/token')).toHaveLength(1);
  expect(warnings[0].message).toContain('[hidden] may not');
});

test('a token that one route refuses still serves the others while no new one can be had', async (context) => {
  const { server, auth, start, pass, works } = await guarded(context);
  const guard = server.intercept;
  server.intercept = (request) => (request.path.endsWith('/sizes') ? { status: 401 } : guard(request));
  start();
  await pass(500);
  auth.down = true;
  await pass(10_000);
  expect(await works()).toBe(true);
});

test('a server with no token route is used without one', async (context) => {
  const { server, start, works, warnings } = await guarded(context);
  server.intercept = undefined;
  start();
  expect([await works(), server.requestsTo('/token').length, warnings]).toEqual([true, 1, []]);
});
