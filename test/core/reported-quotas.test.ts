import { expect, test } from 'vitest';
import { CASES } from '../../bench/quota-headers/cases.ts';
import { trial } from '../../bench/quota-headers/trial.ts';
import { createWorld, httpError, never, stillLaw } from '../support/world.ts';

// With a law that never moves, so that only the headers are at work. `npm run bench -- quota-headers` has the default.
test.each([
  'a window by the clock',
  'a window from the first call',
  'no limit given',
  'the reset rounded down',
  "the server's clock 5 minutes behind",
  '20 a minute',
  '50 a second',
  '100 in 2 s from the first call',
  'a sliding window',
  'a bucket',
  "OpenAI's tokens",
  "a window with OpenAI's headers",
  'tokens in a window',
  'four processes in a window',
  'four processes on a bucket',
])('%s: at least 95% is used, and at most 1% refused', async (name) => {
  const { usedShare, refusedShare } = await trial(CASES[name], { law: stillLaw });
  expect(usedShare).toBeGreaterThanOrEqual(0.95);
  expect(refusedShare).toBeLessThanOrEqual(0.01);
});

test('calls that outlast several windows still use them all', async () => {
  const { usedShare } = await trial(CASES['calls of three windows'], { law: stillLaw, concurrency: 60 });
  expect(usedShare).toBeGreaterThanOrEqual(0.95);
});

const answer = (remaining, reset, more) => ({
  status: 200,
  headers: { 'x-ratelimit-limit': 100, 'x-ratelimit-remaining': remaining, 'x-ratelimit-reset': reset, ...more },
});

function setUp(options) {
  const world = createWorld();
  const limiter = world.limiter({ mode: 'enforce', law: stillLaw, ...options });
  const startedAt = [];
  const run = (handler, runOptions) =>
    limiter.run(() => startedAt.push(world.clock.time) && handler?.(), runOptions).catch((error) => error);
  return { ...world, limiter, startedAt, run };
}

test('work that fits in the quota is not slowed', async () => {
  const { clock, run, startedAt } = setUp();
  let remaining = 100;
  for (let call = 0; call < 100; call++) void run(() => answer(--remaining, 3600));
  await clock.advance(0);
  expect(startedAt).toHaveLength(100);
});

test('a lane that has used up its quota waits for the reset, and says why', async () => {
  const { clock, limiter, run, startedAt } = setUp();
  await run(() => answer(0, 600));
  void run();
  expect(limiter.snapshot()).toMatchObject({
    boundBy: 'quota',
    reason: expect.stringContaining('quota of 100 requests'),
    evidence: { remaining: 0, waitMs: 600_000 },
  });
  await clock.advance(601_000);
  expect(startedAt).toEqual([0, 600_000]);
});

test.each(['fixed', 'observe'])('a lane in %s mode is never held by a success', async (mode) => {
  const { run, startedAt } = setUp({ mode });
  await run(() => answer(0, 600));
  await run();
  expect(startedAt).toEqual([0, 0]);
});

test("a user's classifier leaves the headers in force", async () => {
  const { limiter, run } = setUp({ classify: () => 'success' });
  await run(() => answer(0, 600));
  void run();
  expect(limiter.snapshot().boundBy).toBe('quota');
});

test("one host's quota does not hold up a crawl of others", async () => {
  const { clock, run, startedAt } = setUp();
  await run(() => answer(20, 3600));
  for (let call = 0; call < 100; call++) void run(() => new Response(''));
  await clock.advance(0);
  expect(startedAt).toHaveLength(101);
});

test.each([
  ['hangs', never],
  ['fails with no headers', () => Promise.reject(new Error('no'))],
])('a first call after the reset that %s does not hold the rest for a window', async (_, first) => {
  const { clock, run, startedAt } = setUp();
  await run(() => answer(0, 600));
  void Promise.all([run(first), run(), run()]);
  await clock.advance(602_000);
  expect(startedAt).toHaveLength(4);
});

test('no timer is left when the last waiting call gives up', async () => {
  const { clock, run } = setUp();
  await run(() => answer(0, 600));
  const caller = new AbortController();
  const waiting = run(undefined, { signal: caller.signal });
  expect(clock.keepingAlive).toBe(1);
  caller.abort();
  await waiting;
  expect(clock.keepingAlive).toBe(0);
});

test.each([
  ['a long Retry-After is honoured in full', { 'retry-after': 1800 }, 1_800_000, '1800 s'],
  ['a longer one for an hour', { 'retry-after': 86_400 }, 3_600_000, 'longest'],
  ['a reset tomorrow is tried in an hour', answer(0, 86_400).headers, 3_600_000, ''],
  ['Retry-After comes before the reset', answer(0, 60, { 'retry-after': 2 }).headers, 2000, 'used up'],
])('%s', async (_, headers, waitMs, words) => {
  const { clock, limiter, run, startedAt } = setUp();
  await run(() => Promise.reject(httpError(429, headers)));
  void run();
  expect(limiter.snapshot()).toMatchObject({ boundBy: 'quota', reason: expect.stringContaining(words) });
  await clock.advance(waitMs + 1);
  expect(startedAt).toEqual([0, waitMs]);
});
