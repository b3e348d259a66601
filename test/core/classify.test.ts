import { expect, test, vi } from 'vitest';
import { Judge } from '../../src/core/outcomes/judge.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { createWorld, httpError } from '../support/world.ts';

const clock = new VirtualClock();
const judge = new Judge(undefined, { clock, reportFault: expect.unreachable });
const errorWith = (fields) => Object.assign(new Error('x'), fields);
const cyclic = new Error('x');
cyclic.cause = cyclic;

test.each([
  ['nothing', undefined, 'success'],
  ['null', null, 'success'],
  ['a row with a status', { status: 'failed' }, 'success'],
  ['a row whose status is 503', { id: 7, status: 503 }, 'success'],
  ['a status alone', { status: 503 }, 'overload'],
  ['a status and a text', { status: 503, text: '' }, 'overload'],
  ['a 403', new Response('', { status: 403 }), 'success'],
  ['a 403 with Retry-After', new Response('', { status: 403, headers: { 'retry-after': '1' } }), 'throttled'],
  ["Cloudflare's 524", new Response('', { status: 524 }), 'overload'],
  ['a 200', new Response(''), 'success'],
  ['a 404', new Response('', { status: 404 }), 'success'],
  ['a 500', new Response('', { status: 500 }), 'failure'],
  ['a 503', new Response('', { status: 503 }), 'overload'],
  ["undici's 429", { statusCode: 429, headers: {} }, 'throttled'],
  [
    'a 429 with a getter for its data',
    Object.create({
      status: 429,
      get data() {
        return expect.unreachable();
      },
    }),
    'throttled',
  ],
  ['a throwing getter', Object.defineProperty({}, 'status', { get: expect.unreachable }), 'success'],
])('returned: %s', (_, value, outcome) => {
  expect(judge.verdict({ ok: true, value }).outcome).toBe(outcome);
});

test.each([
  ['a string', 'x', 'failure'],
  ['a 404', httpError(404), 'failure'],
  ["axios's 502", errorWith({ response: { status: 502 } }), 'overload'],
  ["got's 504", errorWith({ response: { statusCode: 504 } }), 'overload'],
  ["the AWS SDK's 503", errorWith({ $metadata: { httpStatusCode: 503 } }), 'overload'],
  ['AWS throttling', errorWith({ name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } }), 'throttled'],
  [
    "fetch's refused connection",
    new TypeError('fetch failed', { cause: errorWith({ code: 'ECONNREFUSED' }) }),
    'overload',
  ],
  ['a reset', errorWith({ code: 'ECONNRESET' }), 'overload'],
  ["PostgreSQL's 53300", errorWith({ code: '53300' }), 'overload'],
  ["pg's pool timeout", new Error('timeout exceeded when trying to connect'), 'overload'],
  ['a unique violation', errorWith({ code: '23505' }), 'failure'],
  ['a timed-out signal', new DOMException('x', 'TimeoutError'), 'overload'],
  [
    'an abort by a timeout',
    errorWith({ name: 'AbortError', cause: new DOMException('x', 'TimeoutError') }),
    'overload',
  ],
  ['an abort', AbortSignal.abort().reason, 'ignore'],
  [
    "an application's 400 for a reset",
    errorWith({ status: 400, cause: errorWith({ code: 'ECONNRESET' }) }),
    'overload',
  ],
  ["a code like gRPC's, without its fields", errorWith({ code: 14 }), 'failure'],
  [
    "a code of MongoDB's that looks like a status",
    errorWith({ name: 'MongoServerError', code: 408, codeName: 'X' }),
    'failure',
  ],
  // The rest are in test/servers/clients, with the real packages.
  ["Google's 429", errorWith({ code: 429, errors: [] }), 'throttled'],
  ["Prisma's pool timeout", errorWith({ code: 'P2024' }), 'overload'],
  [
    "Prisma's statement timeout",
    errorWith({ code: 'P2010', meta: { driverAdapterError: { cause: { originalCode: '57014' } } } }),
    'overload',
  ],
  [
    "Prisma's wait for a transaction",
    errorWith({ code: 'P2028', message: 'Transaction API error: Unable to start a transaction in the given time.' }),
    'overload',
  ],
  ["Prisma's closed transaction", errorWith({ code: 'P2028', message: 'Transaction already closed' }), 'failure'],
  ["MongoDB's maxTimeMS", errorWith({ name: 'MongoServerError', code: 50 }), 'overload'],
  ["MongoDB's shed load", errorWith({ name: 'MongoServerError', errorLabels: ['SystemOverloadedError'] }), 'overload'],
  ["MySQL's lock timeout", errorWith({ code: 'ER_LOCK_WAIT_TIMEOUT' }), 'overload'],
  ['Elasticsearch with no node left', errorWith({ name: 'NoLivingConnectionsError' }), 'overload'],
  ['a cycle of causes', cyclic, 'failure'],
])('thrown: %s', (_, error, outcome) => {
  expect(judge.verdict({ ok: false, error }).outcome).toBe(outcome);
});

test.each([
  ['2', 2000],
  ['0.5', 500],
  [new Date(clock.wall() + 7000).toUTCString(), 7000],
  ['2, 2', 2000],
  ['1800', 1_800_000],
  ['86400', 3_600_000],
  ['in 2 days', undefined],
  ['1e999', undefined],
  [new Date(clock.wall() - 7000).toUTCString(), undefined],
  ['-1', undefined],
  ['soon', undefined],
])('Retry-After: %s', (header, retryAfterMs) => {
  for (const headers of [new Headers({ 'Retry-After': header }), { 'retry-after': header }]) {
    const error = errorWith({ response: { status: 429, headers } });
    const askedMs = header === '86400' ? 86_400_000 : undefined;
    expect(judge.verdict({ ok: false, error })).toEqual({ outcome: 'throttled', retryAfterMs, askedMs });
  }
});

test.each([
  [{ ok: true, value: { status: 420, headers: { 'retry-after': '7' } } }, 'throttled', 7000],
  [{ ok: false, error: errorWith({ cause: { status: 429, headers: { 'retry-after': '7' } } }) }, 'overload', 7000],
  [{ ok: false, error: errorWith({ retryAfter: 7 }) }, 'throttled', 7000],
  [{ ok: true, value: { headers: { 'retry-after': '7' } } }, { outcome: 'throttled', retryAfterMs: 5 }, 5],
  [{ ok: true, value: { status: 429, headers: { 'retry-after': '7' } } }, 'success', undefined],
])("a user's refusal keeps the answer's wait, unless it gives its own: %#", (result, answer, waitMs) => {
  const own = new Judge(() => answer, { clock, reportFault: expect.unreachable });
  expect(own.verdict(result).retryAfterMs).toBe(waitMs);
});

test("a user's classifier wins; no answer, a bad one or a throw leaves the default", () => {
  const faults = [];
  const own = new Judge(({ value }) => value.answer(), { clock, reportFault: (_part, fault) => faults.push(fault) });
  const verdict = (answer) => own.verdict({ ok: true, value: { status: 503, headers: {}, answer } });
  expect(verdict(() => 'ignore')).toEqual({ outcome: 'ignore' });
  expect(verdict(() => ({ outcome: 'throttled', retryAfterMs: 5 }))).toEqual({ outcome: 'throttled', retryAfterMs: 5 });
  for (const answer of [() => {}, () => 'dropped', undefined, () => Promise.reject(new Error('late'))])
    expect(verdict(answer).outcome).toBe('overload');
  expect(faults).toEqual([expect.stringContaining('dropped'), expect.any(String), expect.stringContaining('promise')]);
});

test.each([
  ['a 400', httpError(400)],
  ['a 404', httpError(404)],
  ['a 422', { status: 422 }],
  ['no credit', Object.assign(httpError(429, { 'retry-after': '20' }), { code: 'insufficient_quota' })],
])('%s counts as a failure, is not tried again, and never reaches the law', async (_, error) => {
  const record = vi.fn();
  const limiter = createWorld().limiter({ mode: 'enforce', retry: true, law: () => ({ record }) });
  await expect(limiter.run(() => Promise.reject(error))).rejects.toBe(error);
  expect(record).not.toHaveBeenCalled();
  await expect(limiter.run(() => Promise.reject(httpError(500)))).rejects.toThrow();
  expect(record).toHaveBeenCalledOnce();
  expect(limiter.snapshot().outcomes.failure).toBe(2);
});

test.each([
  ['overload', { id: 7 }, 1],
  ['overload', { status: 200, headers: {} }, 1],
  ['overload', { status: 500, headers: {} }, 2],
  [{ outcome: 'overload', retry: true }, { id: 7 }, 2],
  ['throttled', { error: 'ratelimited' }, 2],
  [{ outcome: 'throttled', retry: false }, { error: 'ratelimited' }, 1],
])('with retry, a classify of %j for a returned %j runs it %d times', async (answer, value, runs) => {
  const world = createWorld();
  const handler = vi.fn(() => value);
  const run = world.limiter({ retry: { attempts: 2 }, classify: () => answer }).run(handler);
  await world.clock.advance(1000);
  expect([await run, handler.mock.calls.length]).toEqual([value, runs]);
});

test('a refusal that says not to try again is not tried again', async () => {
  const limiter = createWorld().limiter({ retry: true });
  const handler = vi.fn(() => Promise.reject(httpError(503, { 'x-should-retry': 'false' })));
  await expect(limiter.run(handler)).rejects.toThrow();
  expect(handler).toHaveBeenCalledOnce();
});

test('where a timeout looks like an abort, the same wait call after call tells them apart', async () => {
  class AbortError extends Error {}
  const outcomesOf = async (waves) => {
    const world = createWorld();
    const limiter = world.limiter();
    const call = (ms) => limiter.run(() => world.clock.sleep(ms).then(() => Promise.reject(new AbortError())));
    for (const ms of waves) await Promise.allSettled([call(ms), call(ms), world.clock.advance(ms)]);
    return limiter.snapshot().outcomes;
  };
  expect(await outcomesOf([500, 503, 498])).toMatchObject({ ignore: 2, overload: 4 });
  expect(await outcomesOf([500, 120, 900, 0, 0])).toMatchObject({ ignore: 10, overload: 0 });
});
