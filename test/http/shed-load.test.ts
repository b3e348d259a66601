import { once } from 'node:events';
import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { shedLoad } from '../../src/integrations/http/index.ts';
import { createWorld, stillLaw } from '../support/world.ts';
import { serve } from './support.ts';

const poll = (read) => expect.poll(read, { interval: 2, timeout: 10_000 });

/** A guarded server whose handler leaves each response for the test to end. */
async function setUp(options = {}) {
  const { clock, controller } = createWorld();
  const guard = shedLoad({ controller, concurrency: 1, priority: ({ headers }) => headers.priority, ...options });
  const served = [];
  let arrived = 0;
  const url = await serve((request, response) => {
    guard(request, response, () => served.push(response));
    arrived++;
  });
  async function send(path, init) {
    const count = arrived + 1;
    const answer = fetch(`${url}${path}`, init).catch((error) => error);
    await poll(() => arrived).toBe(count);
    return { answer };
  }
  const paths = () => served.map(({ req }) => req.url);
  return { clock, served, send, paths, snapshot: guard.limiter.snapshot, limiter: guard.limiter };
}

test('a request that waits too long gets a 503 with Retry-After', async () => {
  const { clock, send, paths, snapshot } = await setUp({ maxWaitMs: 200 });
  await send('/first');
  const { answer } = await send('/second');
  await clock.advance(200);
  expect([(await answer).status, (await answer).headers.get('retry-after')]).toEqual([503, '1']);
  expect([paths(), snapshot().shed.waitTooLong]).toEqual([['/first'], 1]);
});

test('higher priority is served first and shed last, and nonsense counts as 0', async () => {
  const { send, served, paths } = await setUp({ maxWaiting: 2 });
  await send('/first');
  await send('/plain');
  const { answer } = await send('/nonsense', { headers: { priority: 'high' } });
  await send('/paying', { headers: { priority: '1' } });
  expect((await answer).status).toBe(503);
  served[0].end();
  await poll(paths).toEqual(['/first', '/paying']);
});

test.each(['end', 'write', 'destroy', 'pipe', 'silence'])(
  "a client that leaves frees its place in the queue, and its slot at the handler's %s",
  async (how) => {
    const { send, paths, snapshot, served, clock } = await setUp({ maxWaitMs: 5000 });
    const [running, waiting] = [new AbortController(), new AbortController()];
    await send('/running', { signal: running.signal });
    await send('/waiting', { signal: waiting.signal });
    await send('/last');
    waiting.abort();
    await poll(() => snapshot().waiting).toBe(1);
    running.abort();
    await once(served[0], 'close');
    await clock.advance(900);
    expect(paths()).toEqual(['/running']);
    if (how === 'pipe') Readable.from([]).pipe(served[0]);
    else if (how === 'silence') await clock.advance(1100);
    else served[0][how]('');
    await poll(paths).toEqual(['/running', '/last']);
    expect(snapshot().outcomes.ignore).toBe(1);
  },
);

test('clients that give up count as overload once many in a row do', async () => {
  const { send, served, clock, snapshot } = await setUp({ concurrency: 10 });
  const leave = new AbortController();
  for (let count = 0; count < 10; count++) await send('/', { signal: leave.signal });
  await poll(() => served.length).toBe(10);
  await clock.advance(1000);
  for (const response of served) response.on('close', () => response.end());
  leave.abort();
  await poll(() => snapshot().outcomes).toMatchObject({ ignore: 7, overload: 3 });
});

test('a handler that hangs holds its slot for a minute', async () => {
  const { send, clock, snapshot } = await setUp();
  await send('/');
  await clock.advance(59_999);
  expect(snapshot().inFlight).toBe(1);
  await clock.advance(1);
  expect(snapshot().inFlight).toBe(0);
});

test('slow handlers whose clients leave are given as long as they have been seen to take', async () => {
  const { send, served, clock, snapshot } = await setUp();
  for (const [index, inFlight] of [0, 1].entries()) {
    const leave = new AbortController();
    await send('/', { signal: leave.signal });
    await poll(() => served.length).toBe(index + 1);
    leave.abort();
    await once(served[index], 'close');
    await clock.advance(9000);
    expect(snapshot().inFlight).toBe(inFlight);
    served[index].end();
  }
});

test('an endless stream holds no slot, and a skipped request needs none', async () => {
  const { send, served, paths } = await setUp({ skip: ({ url }) => url === '/health' });
  await send('/events');
  await send('/next');
  await send('/health');
  served[0].write('data: 1\n\n');
  await poll(paths).toEqual(['/events', '/health', '/next']);
});

test("the server's own 429 or 503 holds back no other request", async () => {
  const { send, served, snapshot } = await setUp({ mode: 'enforce', law: stillLaw });
  for (const [index, status] of [429, 503, 200].entries()) {
    const { answer } = await send('/');
    await poll(() => served.length).toBe(index + 1);
    served[index].writeHead(status, { 'retry-after': '60' }).end();
    expect((await answer).status).toBe(status);
  }
  expect(snapshot().outcomes).toMatchObject({ success: 2, failure: 1 });
});

test('a closed guard turns requests away', async () => {
  const { send, limiter } = await setUp();
  await limiter.close();
  expect((await (await send('/')).answer).status).toBe(503);
});

// Moving the clock within a callback stands for work that blocks the loop.
describe('a blocked event loop', () => {
  const fakeResponse = () => ({
    writeHead(status) {
      this.status = status;
      return this;
    },
    end() {},
    once() {},
    on() {},
  });

  test('handlers that block are queued by priority and shed by maxWaitMs, far below the limit', async () => {
    const { clock, controller } = createWorld();
    const guard = shedLoad({ controller, maxWaitMs: 100, priority: (request) => request.priority });
    const responses = Array.from({ length: 50 }, (_, index) => {
      const response = fakeResponse();
      guard({ priority: index === 49 ? 1 : 0 }, response, () => {
        clock.time += 20;
        response.writeHead(200);
      });
      return response;
    });
    while (guard.limiter.snapshot().waiting > 0) await clock.advance(0);
    const statuses = responses.map(({ status }) => status);
    expect(statuses).toEqual([...Array(6).fill(200), ...Array(43).fill(503), 200]);
  });

  test('lasting lag sheds all but positive priorities, and one long turn sheds nothing', async () => {
    const { clock, controller } = createWorld();
    const guard = shedLoad({ controller, maxWaitMs: 100, priority: (request) => request.priority });
    const statusOf = (priority) => {
      const response = fakeResponse();
      guard({ priority }, response, () => response.writeHead(200));
      return response.status;
    };
    const turns = [];
    for (const blockedMs of [0, 300, 0, 0, 300, 300, 0, 0]) {
      clock.time += blockedMs;
      await clock.advance(0);
      turns.push(`${statusOf(0)} ${statusOf(1)}`);
    }
    expect(turns).toEqual([...Array(5).fill('200 200'), '503 200', '200 200', '200 200']);
  });
});

test('names a bad option', () => {
  expect(() => shedLoad({ priority: 1 })).toThrow(/priority must be a function/);
  expect(() => shedLoad({ retry: true })).toThrow(/has no option 'retry'/);
});
