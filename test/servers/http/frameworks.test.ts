import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { httpModules, load } from '../../../servers/http-packages.ts';
import { shedLoad } from '../../../src/integrations/http/index.ts';
import { serve } from '../../http/support.ts';
import { compile } from '../../support/compile.ts';

const [{ default: express }, { default: fastify }, { default: websocket }] = await Promise.all(
  ['express', 'fastify', '@fastify/websocket'].map((name) => load(name)),
);

/** Each sets a header before the guard, and answers with what `handle` resolves to. */
const SERVERS = {
  Express(guard, handle) {
    const app = express().set('env', 'test');
    app.use((_request, response, next) => response.set('x-early', 'yes') && next());
    app.use(guard);
    app.post('/', express.json(), async (request, response) => response.send(await handle(request.body)));
    app.get('/', async (request, response) => response.send(await handle(request.query)));
    return serve(app);
  },
  Fastify(guard, handle) {
    const app = fastify({ forceCloseConnections: true });
    onTestFinished(() => app.close());
    app.addHook('onRequest', (_request, reply, done) => reply.header('x-early', 'yes') && done());
    app.addHook('onRequest', guard);
    app.post('/', (request) => handle(request.body));
    app.get('/', (request) => handle(request.query));
    return app.listen({ host: '127.0.0.1', port: 0 });
  },
};

describe.each(Object.keys(SERVERS))('%s', (name) => {
  async function setUp(options, handle) {
    const guard = shedLoad({ concurrency: 1, priority: ({ headers }) => Number(headers.priority), ...options });
    const url = await SERVERS[name](guard, handle);
    const post = (body, priority = 0, signal = null) =>
      fetch(url, {
        method: 'POST',
        body: JSON.stringify(body),
        signal,
        headers: { priority, 'content-type': 'application/json' },
      });
    return { url, post, snapshot: guard.limiter.snapshot };
  }

  test('sheds the lowest priority, keeps the body of a request that waits, and outlives a client that leaves', async () => {
    let finish;
    const handle = ({ say }) => say ?? new Promise((resolve) => (finish = resolve));
    const { post, snapshot } = await setUp({ maxWaiting: 1, maxWaitMs: 60_000 }, handle);
    const leave = new AbortController();
    post({}, 0, leave.signal).catch(() => {});
    await expect.poll(snapshot).toMatchObject({ inFlight: 1 });
    const plain = post({ say: 'plain' });
    await expect.poll(snapshot).toMatchObject({ waiting: 1 });
    const paying = post({ say: 'paying' }, 1);
    const { status, headers } = await plain;
    expect([status, headers.get('retry-after'), headers.get('x-early')]).toEqual([503, '1', 'yes']);
    leave.abort();
    finish('too late');
    expect(await (await paying).text()).toBe('paying');
  });

  test('handlers whose clients give up stay within the limit', async () => {
    let [running, most] = [0, 0];
    const { post, snapshot } = await setUp({ concurrency: 2 }, async () => {
      most = Math.max(most, ++running);
      await sleep(400);
      return `${running--}`;
    });
    for (let wave = 0; wave < 6; wave++)
      await Promise.allSettled([1, 2].map(() => post({}, 0, AbortSignal.timeout(100))));
    await expect.poll(snapshot).toMatchObject({ inFlight: 0 });
    expect(most).toBe(2);
  });

  test('a handler that throws gives a 500, and frees its slot', async () => {
    const { post, snapshot } = await setUp({}, () => Promise.reject(new Error('broken')));
    expect([(await post({})).status, (await post({})).status]).toEqual([500, 500]);
    expect(snapshot()).toMatchObject({ inFlight: 0, outcomes: { failure: 2 } });
  });

  test('handlers that block as they start are shed, far below the limit', async () => {
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
    const { url } = await setUp({ concurrency: 1000, maxWaitMs: 200 }, ({ warm }) => (warm ? 'warm' : block()));
    // Raw sockets that are open already, so that all the requests arrive in one turn of the loop.
    const sockets = Array.from({ length: 40 }, () => connect(Number(new URL(url).port), '127.0.0.1'));
    onTestFinished(() => sockets.forEach((socket) => socket.destroy()));
    async function send(socket, path) {
      socket.write(`GET ${path} HTTP/1.1\r\nhost: localhost\r\n\r\n`);
      return Number(String(await once(socket, 'data')).split(' ')[1]);
    }
    for (const socket of sockets) await send(socket, '/?warm=1');
    const statuses = await Promise.all(sockets.map((socket) => send(socket, '/')));
    expect(new Set(statuses)).toEqual(new Set([200, 503]));
  });
});

test.each(['before the guard', 'in the handler'])('HTTP/2 clients that cancel %s leave no slot taken', async (when) => {
  const [app, guard] = [fastify({ http2: true }), shedLoad({ concurrency: 2 })];
  let cancelled = 0;
  const untilCancelled = async (request, reply) => {
    if (request.query.cancel === undefined) return;
    streams[request.query.cancel].close(8);
    await once(reply.raw, 'close');
    cancelled++;
  };
  if (when === 'before the guard') app.addHook('onRequest', untilCancelled);
  app.addHook('onRequest', guard);
  app.get('/', async (request, reply) => {
    if (when === 'in the handler') await untilCancelled(request, reply);
    return reply.send(Readable.from(['ok']));
  });
  const session = connectHttp2(await app.listen({ host: '127.0.0.1', port: 0 }));
  onTestFinished(() => session.destroy() ?? app.close());
  const streams = [0, 1].map((index) => session.request({ ':path': `/?cancel=${index}` }));
  await expect.poll(() => cancelled).toBe(2);
  expect((await once(session.request({ ':path': '/' }).resume(), 'response'))[0][':status']).toBe(200);
  await expect.poll(guard.limiter.snapshot).toMatchObject({ inFlight: 0 });
});

test('idle WebSockets hold no slot', async () => {
  const [app, guard] = [fastify(), shedLoad({ concurrency: 2 })];
  await app.register(websocket);
  app.addHook('onRequest', guard).get('/', { websocket: true }, () => {});
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => app.close());
  await Promise.all([1, 2, 3].map(() => once(new WebSocket(url), 'open')));
  expect(guard.limiter.snapshot()).toMatchObject({ inFlight: 0, shed: { waitTooLong: 0 } });
});

test("its types fit Fastify's hooks and the SDKs' fetch", () => {
  const source = `
    import Fastify, { type FastifyRequest } from '${httpModules}/fastify/fastify.js';
    import { OpenAI } from '${httpModules}/openai/index.js';
    import { createFetch, shedLoad } from 'flyball/http';
    Fastify().addHook('onRequest', shedLoad());
    Fastify().addHook('onRequest', shedLoad({ priority: (request) => (request.headers.authorization ? 1 : 0) }));
    Fastify().addHook('onRequest', shedLoad({ tenant: (request: FastifyRequest) => request.ip }));
    new OpenAI({ fetch: createFetch() });
    globalThis.fetch = createFetch();`;
  expect(compile({ 'use.ts': source })).toEqual([]);
});
