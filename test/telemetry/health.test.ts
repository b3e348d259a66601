import { expect, test } from 'vitest';
import { createKeyedLimiter } from '../../src/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createWorld, dialledLaw, feed, httpError, never } from '../support/world.ts';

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
  ['report', 'cannotReport'],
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

test('a worker whose reports are rejected cannot report, and is not said to fail its polls', async () => {
  const { clock, controller } = createWorld();
  const source = { poll: async () => ['job'], report: () => Promise.reject(new Error('forbidden')) };
  const worker = createWorker({ controller, source, concurrency: 1, handler: () => clock.sleep(20_000) });
  await clock.advance(21_000);
  for (let look = 0; look < 100; look++, await clock.advance(3100)) expect(healthOf(worker)).toBe('cannotReport');
  source.report = async () => {};
  await clock.advance(120_000);
  expect(healthOf(worker)).not.toBe('cannotReport');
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

/** Serves one call at a time, in order. */
function queueing(clock, ms) {
  let freeAt = 0;
  return () => clock.sleep((freeAt = Math.max(freeAt, clock.now()) + ms) - clock.now());
}

test.each(['fixed', 'observe'])('a %s lane that sends more than its service does is slowing', async (mode) => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ mode, concurrency: 1000 });
  const call = queueing(clock, 100);
  for (let sent = 0; sent < 7500; sent++, await clock.advance(80)) {
    void lane.run(call);
    if (sent > 500 && sent % 100 === 0) expect(healthOf(lane)).toBe('slowing');
  }
  expect(lane.snapshot().boundBy).toBe('ceiling');
});

test.each([
  ['times that vary widely', 500, (random) => -20_000 * Math.log(random())],
  ['cache hits among misses', 4, (random) => (random() < 0.5 ? 1 : 800)],
  ['a rare long task', 4, (random) => (random() < 0.002 ? 20_000 : 100)],
])('%s are not slowing', async (_, concurrency, msOf) => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency });
  let seed = 1;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  feed(lane, concurrency, () => clock.sleep(msOf(random)));
  for (let look = 0; look < 100; look++, await clock.advance(3000)) expect(healthOf(lane)).not.toBe('slowing');
});

test('a lasting change in the tasks becomes usual', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter();
  let ms = 200;
  feed(lane, 1, () => clock.sleep(ms));
  await clock.advance(60_000);
  ms = 1200;
  await clock.advance(180_000);
  expect(healthOf(lane)).toBe('slowing');
  await clock.advance(600_000);
  expect(healthOf(lane)).toBe('fine');
});

test.each([
  [15, 'stalled'],
  [1, 'heldBack'],
])('a lane with %i of 16 slots hung is %s', async (hung, health) => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 16 });
  feed(lane, hung, never);
  feed(lane, 20, () => clock.sleep(500));
  await clock.advance(420_000);
  expect(lane.snapshot()).toMatchObject({ health, overdue: hung });
});

test.each([
  ['every quick task', 300, () => true, 'failing'],
  ['every slow task', 20_000, () => true, 'failing'],
  ['four tasks in five', 300, (serial) => serial % 5 > 0, 'fine'],
])('with %s aborted', async (_, ms, isAborted, health) => {
  const { clock, limiter } = createWorld();
  const lane = limiter();
  let serial = 0;
  feed(lane, 1, async () => {
    await clock.sleep(ms * (1 + (++serial % 3)));
    if (isAborted(serial)) AbortSignal.abort().throwIfAborted();
  });
  await clock.advance(60 * ms);
  for (let look = 0; look < 20; look++, await clock.advance(3 * ms)) expect(healthOf(lane)).toBe(health);
});

test('one cancelled batch is no failure', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter();
  feed(lane, 16, () => clock.sleep(100).then(() => AbortSignal.abort().throwIfAborted())).stopped = true;
  await clock.advance(1000);
  expect(healthOf(lane)).toBe('fine');
});

test.each([120_000, 3_600_000])('tasks that throw %i ms apart are failing in between', async (gapMs) => {
  const { clock, limiter } = createWorld();
  const lane = limiter();
  for (let task = 0; task < 4; task++) {
    await lane.run(() => Promise.reject(new Error('no'))).catch(() => {});
    await clock.advance(gapMs);
    if (task > 0) expect(healthOf(lane)).toBe('failing');
  }
  await clock.advance(gapMs);
  expect(healthOf(lane)).toBe('fine');
});

const keyOf = (keyed, key) => ({ run: (call) => keyed.run(key, call) });

test('keys that answer 500 or throw are listed before busy ones', async () => {
  const { clock, controller } = createWorld();
  const keyed = createKeyedLimiter({ controller, concurrency: 1 });
  for (let host = 0; host < 12; host++) feed(keyOf(keyed, `well-${host}`), 5, () => clock.sleep(100));
  feed(keyOf(keyed, 'answers'), 1, () => clock.sleep(500).then(() => ({ status: 500 })));
  feed(
    keyOf(keyed, 'throws'),
    1,
    tasks(clock, 1000, () => true),
  );
  await clock.advance(5000);
  expect(keyed.snapshot().keys.troubled.slice(0, 3)).toMatchObject([
    { key: 'answers', health: 'failing' },
    { key: 'throws', health: 'failing' },
    { health: 'heldBack' },
  ]);
});

test("a keyed limiter gives its fullest key's quota, and is bound by it once it is spent", async () => {
  const { clock, controller } = createWorld();
  const keyed = createKeyedLimiter({ controller, quotas: [{ limit: 5, perMs: 600_000 }] });
  await keyed.run('light', () => {});
  feed(keyOf(keyed, 'heavy'), 3, () => clock.sleep(100));
  await clock.advance(1000);
  const { boundBy, reason, quotas } = keyed.snapshot();
  expect([boundBy, quotas]).toMatchObject(['quota', [{ key: 'heavy', used: 5, limit: 5 }]]);
  expect(reason).toContain('10 min');
});

test.each(['observe', 'enforce'])("in %s, a key's cut is a decision of its limiter", async (mode) => {
  const { clock, controller, decisions } = createWorld();
  const keyed = createKeyedLimiter({ controller, name: 'hosts', mode, law: dialledLaw({ limit: 2 }) });
  feed(keyOf(keyed, 'a b'), 20, () => clock.sleep(100));
  await clock.advance(1000);
  expect(decisions).toContainEqual(expect.objectContaining({ lane: 'hosts', key: 'a b', from: 16, to: 2 }));
  if (mode === 'observe') expect(keyed.snapshot().advice).toMatchObject({ key: 'a b', from: 16, limit: 2 });
});
