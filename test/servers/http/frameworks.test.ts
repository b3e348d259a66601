import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { httpModules, load } from '../../../servers/http-packages.ts';
import { shedLoad } from '../../../src/integrations/http/index.ts';
import { serve } from '../../http/support.ts';
import { compile } from '../../support/compile.ts';

const [{ default: express }, { default: fastify }] = await Promise.all(
  ['express', 'fastify'].map((name) => load(name)),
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

  test('sheds the lowest priority, keeps the body of a request that waits, and frees the slot of a client that leaves', async () => {
    const handle = ({ say }) => say ?? new Promise(() => {});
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
    expect(await (await paying).text()).toBe('paying');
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
