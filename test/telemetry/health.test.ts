import { expect, test } from 'vitest';
import { createKeyedLimiter } from '../../src/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createWorld, feed, httpError, never } from '../support/world.ts';

const healthOf = (lane) => lane.snapshot().health;

/** A task of `ms` that fails whenever `fails` says so of its serial number. */
function tasks(clock, ms, fails, error = new Error('no')) {
  let serial = 0;
  return async () => {
    const failed = fails(serial++);
    await clock.sleep(ms);
    if (failed) throw error;
  };
}

test.each(['fixed', 'observe', 'enforce'])(
  'a %s lane whose calls all throw is failing, until they stop',
  async (mode) => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ mode });
    let broken = false;
    const task = tasks(clock, 50, () => broken);
    feed(lane, 1, task);
    await clock.advance(60_000);
    expect(healthOf(lane)).toBe('fine');
    broken = true;
    await clock.advance(5000);
    expect(healthOf(lane)).toBe('failing');
    broken = false;
    await clock.advance(30_000);
    expect(healthOf(lane)).toBe('fine');
  },
);

test.each([
  ['one call in twenty is refused', 10, 20, 'heldBack'],
  ['every other call is refused', 10, 2, 'failing'],
  ['one slow call in ten is refused', 120_000, 10, 'heldBack'],
  ['every slow call is refused', 120_000, 1, 'failing'],
])('a full lane where %s', async (_, ms, every, health) => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 1 });
  const task = tasks(clock, ms, (serial) => serial % every === 0, httpError(503));
  feed(lane, 5, task);
  await clock.advance(20 * ms);
  for (let look = 0; look < 20; look++, await clock.advance(1.7 * ms)) expect(healthOf(lane)).toBe(health);
});

test('an idle lane is held to its last failures for a minute', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter();
  await lane.run(() => ({ status: 503 }));
  await clock.advance(59_000);
  expect(healthOf(lane)).toBe('failing');
  await clock.advance(1000);
  expect(healthOf(lane)).toBe('fine');
});

test('calls that hang stall a lane, even while more of them start', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 100 });
  await lane.run(() => {});
  await clock.advance(600_000);
  for (let second = 0; second < 30; second++, await clock.advance(1000)) {
    void lane.run(never);
    expect(healthOf(lane)).toBe('fine');
  }
  expect(healthOf(lane)).toBe('stalled');
});

test('tasks that are always long are no stall', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter();
  feed(lane, 1, () => clock.sleep(300_000));
  await clock.advance(599_000);
  expect(healthOf(lane)).toBe('fine');
});

test('a keyed limiter is judged over all its keys', async () => {
  const { clock, controller } = createWorld();
  const keyed = createKeyedLimiter({ controller });
  void keyed.run('a', never);
  await clock.advance(60_000);
  expect(healthOf(keyed)).toBe('stalled');
  await keyed.run('b', () => ({ status: 503 }));
  expect(healthOf(keyed)).toBe('failing');
});

test('a lane is shedding for ten seconds after it turns a call away', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 1, maxWaiting: 1 });
  for (let count = 0; count < 3; count++) lane.run(() => clock.sleep(100)).catch(() => {});
  await clock.advance(9000);
  expect(healthOf(lane)).toBe('shedding');
  await clock.advance(1000);
  expect(healthOf(lane)).toBe('fine');
});

test('a worker cannot poll until a poll is answered', async () => {
  const { clock, controller } = createWorld();
  const source = { poll: () => Promise.reject(new Error('refused')), report: async () => {} };
  const worker = createWorker({ controller, source, handler: () => {} });
  await clock.advance(1000);
  expect(healthOf(worker)).toBe('cannotPoll');
  source.poll = async () => [];
  await clock.advance(60_000);
  expect(healthOf(worker)).toBe('fine');
});

test.each([
  ['poll', 'cannotPoll'],
  ['report', 'failing'],
])('a worker whose %s gets no answer shows as %s', async (method, health) => {
  const { clock, controller } = createWorld();
  controller.on('warning', () => {});
  const source = { poll: async () => ['job'], report: async () => {} };
  const worker = createWorker({ controller, source, concurrency: 1, handler: () => clock.sleep(100) });
  await clock.advance(1000);
  const answer = source[method];
  source[method] = () => new Promise(() => {});
  await clock.advance(9000);
  expect(healthOf(worker)).not.toBe(health);
  await clock.advance(3000);
  expect(healthOf(worker)).toBe(health);
  source[method] = answer;
  await clock.advance(30_000);
  expect(healthOf(worker)).not.toBe(health);
});

test('the snapshot gives what is used of declared and reported quotas', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ mode: 'enforce', quotas: [{ limit: 500, perMs: 60_000, unit: 'tokens' }] });
  const headers = { 'ratelimit-limit': '100', 'ratelimit-remaining': '70', 'ratelimit-reset': '20' };
  await lane.run(() => new Response('', { headers }), { cost: { tokens: 120 } });
  expect(lane.snapshot().quotas).toMatchObject([
    { source: 'declared', unit: 'tokens', limit: 500, perMs: 60_000, used: 120 },
    { source: 'reported', limit: 100, used: 30 },
  ]);
  await clock.advance(60_000);
  expect(lane.snapshot().quotas).toMatchObject([{ used: 0 }, { used: 0 }]);
});
