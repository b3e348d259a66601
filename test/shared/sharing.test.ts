import { describe, expect, test } from 'vitest';
import { sharing } from '../../bench/simulator/fleet/contender.ts';
import { trial } from '../../bench/simulator/trial.ts';
import { createKeyedLimiter, createLimiter } from '../../src/index.ts';
import { redisStore, shareThrough } from '../../src/integrations/redis/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createWorld, dialledLaw, httpError, stillLaw } from '../support/world.ts';
import { createFleet, fullestWindow, runChaos } from './fleet.ts';

const shares = (members) => members.map(({ limiter }) => limiter.snapshot().shared.share);
const codes = ({ warnings }) => warnings.map(({ code }) => code);
const times = (count, make) => Array.from({ length: count }, make);

describe('a shared cap', () => {
  test.each(['fixed', 'observe', 'enforce'])('is kept and filled in %s mode', async (mode) => {
    const { time, seen, join } = createFleet();
    const law = mode === 'enforce' ? stillLaw : undefined;
    const members = times(3, () => join({ maxConcurrency: 12 }, { mode, law }).feed());
    await time.advance(10_000);
    expect([seen.peak, shares(members)]).toEqual([12, [4, 4, 4]]);
    expect(seen.starts.length).toBeGreaterThan(0.97 * 1200);
    expect(members[0].limiter.snapshot()).toMatchObject({
      boundBy: 'ceiling',
      shared: { limit: 12, members: 3, reachable: true },
    });
  });

  test('is divided by demand', async () => {
    const { time, join } = createFleet();
    const members = [3, 60, 60].map((backlog) => join({ maxConcurrency: 23 }).feed(backlog));
    await time.advance(2000);
    expect(shares(members)).toEqual([3, 10, 10]);
  });

  test('goes round when there are more members than slots', async () => {
    const { time, seen, join } = createFleet();
    const members = times(5, () => join({ maxConcurrency: 2 }).feed());
    await time.advance(13_000);
    expect(seen.peak).toBe(2);
    for (const { started } of members) expect(started).toBeGreaterThan(40);
  });

  test('returns at once on a close, and within 11 s of a death', async () => {
    const { time, join } = createFleet();
    const [stays, closes, dies] = times(3, () => join({ maxConcurrency: 12 }).feed(12));
    await time.advance(2000);
    closes.isFeeding = false;
    void closes.limiter.close();
    await time.advance(1000);
    expect(shares([stays])).toEqual([6]);
    dies.freeze();
    await time.advance(11_000);
    expect(shares([stays])).toEqual([12]);
  });

  test.each([
    ['hold', 0],
    ['keep', 1],
  ])('(%s) a member that joins just after a flush passes it by %i at most', async (whenUnreachable, excess) => {
    const { time, redis, seen, join } = createFleet();
    const add = () => join({ maxConcurrency: 12, whenUnreachable }).feed();
    const members = times(2, add);
    await time.advance(2080);
    redis.flush();
    members.push(add());
    await time.advance(2000);
    expect(seen.peak).toBeLessThanOrEqual(12 + excess);
    expect(shares(members)).toEqual([4, 4, 4]);
  });

  test('holds through flushes at any moment, while members come and go', async () => {
    for (let seed = 1; seed <= 20; seed++) {
      const { time, random, redis, seen, join } = createFleet(seed);
      const add = () => join({ maxConcurrency: 12, whenUnreachable: 'hold' }).feed(12);
      const members = [add()];
      const leave = (member) => ((member.isFeeding = false), member.limiter.close());
      for (let round = 0; round < 3; round++) {
        await time.advance(600);
        for (const step of [() => members.push(add()), () => redis.flush(), () => members.push(add())]) {
          step();
          await time.advance(120 * random());
        }
        await time.advance(600);
        void leave(members.shift());
      }
      expect([seed, seen.peak]).toEqual([seed, 12]);
    }
  });

  test('a paused member leaves all of it to the others', async () => {
    const { time, join } = createFleet();
    const [paused, other] = times(2, () => join({ maxConcurrency: 2 }).feed());
    paused.limiter.pause();
    await time.advance(5000);
    expect(other.started).toBeGreaterThan(90);
    paused.limiter.resume();
    await time.advance(1000);
    expect(shares([paused, other])).toEqual([1, 1]);
  });

  test('counts tasks that outlast a close', async () => {
    const { time, seen, join } = createFleet();
    const closes = join({ maxConcurrency: 1 });
    void closes.limiter.run(() => closes.call(60_000));
    await time.advance(100);
    void closes.limiter.close({ timeoutMs: 0 });
    const next = join({ maxConcurrency: 1 }).feed();
    await time.advance(100_000);
    expect([seen.peak, next.started > 0]).toEqual([1, true]);
  });

  test('a member that was frozen past its lease starts nothing until it has renewed', async () => {
    const { time, redis, join } = createFleet();
    const [frozen] = times(2, () => join({ maxConcurrency: 8 }).feed());
    await time.advance(1000);
    frozen.freeze();
    await time.advance(12_000);
    const { started } = frozen;
    redis.state = 'refusing';
    frozen.thaw();
    await time.advance(3000);
    expect(frozen.started).toBe(started);
    redis.state = 'up';
    await time.advance(1000);
    expect(shares([frozen])).toEqual([4]);
  });

  test('members that disagree use the lowest numbers, and warn', async () => {
    const { time, seen, join } = createFleet();
    const low = join({ maxConcurrency: 3, quotas: [{ limit: 10, perMs: 1000 }] });
    await time.advance(50);
    const high = join({ maxConcurrency: 30 }).feed();
    await time.advance(5000);
    expect([seen.peak, fullestWindow(seen.starts, 1000)]).toEqual([3, 10]);
    expect([codes(low), codes(high)]).toEqual([['FLYBALL_SHARED_DISAGREES'], ['FLYBALL_SHARED_DISAGREES']]);
    expect(high.warnings[0].message).toContain('3 at once, 10 calls in 1 s. This one gives 30 at once');
  });

  test('a quota that only one member gives ends when that member leaves', async () => {
    const { time, join } = createFleet();
    const strict = join({ quotas: [{ limit: 5, perMs: 60_000 }] });
    await time.advance(50);
    const other = join({}, { mode: 'enforce', law: stillLaw }).feed();
    await time.advance(1000);
    expect(other.started).toBe(5);
    await strict.limiter.close();
    await time.advance(1000);
    expect(other.running).toBe(50);
  });

  test('an answer that makes no sense counts as an outage', async () => {
    const { clock, limiter, warnings } = createWorld();
    const done = limiter({ name: 'api', shared: shareThrough({ evalsha: async () => 'null' }) }).run(() => 'done');
    await clock.advance(100);
    expect([await done, codes({ warnings })]).toEqual(['done', ['FLYBALL_SHARED_UNREACHABLE']]);
  });

  test('an idle member leaves, keeps no timer, and joins again for its next call', async () => {
    const { time, join } = createFleet();
    const { limiter } = join({ maxConcurrency: 3 });
    await time.advance(10_000);
    expect(time.keepingAlive).toBe(0);
    await time.advance(30_000);
    expect(time.pending).toBe(0);
    const waited = limiter.run(() => time.now() - 40_000);
    expect(time.keepingAlive).toBe(1);
    await time.advance(50);
    expect([(await waited) < 10, time.keepingAlive]).toEqual([true, 0]);
  });

  test("applies to each key of a keyed limiter, and to a worker's jobs", async () => {
    const { time, seen, join } = createFleet();
    const keyed = join({ maxConcurrency: 4 }, {}, createKeyedLimiter);
    keyed.feed(20, () => keyed.limiter.run('a', () => keyed.call()));
    const source = { poll: async ({ count }) => times(count, () => ({})), report() {} };
    const handler = () => worker.call();
    const worker = join({ maxConcurrency: 4 }, { name: 'api a', source, handler }, createWorker);
    await time.advance(5000);
    expect([seen.peak, keyed.running, worker.running]).toEqual([4, 2, 2]);
  });
});

describe('shared quotas', () => {
  test.each([
    [100, 1000, 3],
    [5000, 1000, 2],
    [3, 1000, 5],
    [60, 10_000, 4],
  ])('%i calls in %i ms over %i members are kept, used and divided', async (limit, perMs, count) => {
    const { time, seen, join } = createFleet();
    const members = times(count, () => join({ quotas: [{ limit, perMs }] }));
    for (const member of members) member.feed(60, () => member.limiter.run(() => member.call(5)));
    await time.advance(10 * perMs);
    expect(fullestWindow(seen.starts, perMs)).toBeLessThanOrEqual(limit);
    expect(seen.starts.length).toBeGreaterThanOrEqual(0.9 * 10 * limit);
    for (const { started } of members) expect(started).toBeGreaterThan((0.5 * 10 * limit) / count);
  });

  const quotas = [{ limit: 1000, perMs: 1000, unit: 'tokens' }];
  const feedAt = (member, tokens, spent = tokens) =>
    member.feed(20, () =>
      member.limiter.run((task) => member.call(10, spent).then(() => task.spent({ tokens: spent })), {
        cost: { tokens },
      }),
    );

  test('a task that costs the whole quota gets its turn beside cheap ones', async () => {
    const { time, seen, join } = createFleet();
    const [cheap, costly] = [10, 1000].map((tokens) => feedAt(join({ quotas }), tokens));
    await time.advance(10_000);
    expect(fullestWindow(seen.starts, 1000)).toBeLessThanOrEqual(1000);
    expect([cheap.started >= 100, costly.started >= 4]).toEqual([true, true]);
    await expect(cheap.limiter.run(() => {}, { cost: { tokens: 1001 } })).rejects.toThrow('can never fit');
  });

  test('what a task did not spend goes back to the fleet, and what it overspent is charged', async () => {
    const rate = async (tokens, spent) => {
      const { time, seen, join } = createFleet();
      times(2, () => feedAt(join({ quotas: [{ ...quotas[0], perMs: 60_000 }] }), tokens, spent));
      await time.advance(30_000);
      return seen.starts.length;
    };
    expect(await rate(100, 10)).toBe(91);
    expect(await rate(100, 200)).toBeLessThanOrEqual(10);
  });

  test.each(['hold', 'keep'])(
    '(%s) a member that joins just after a flush gets none of what was used',
    async (whenUnreachable) => {
      const { time, redis, seen, join } = createFleet();
      const add = () => join({ quotas: [{ limit: 90, perMs: 20_000 }], whenUnreachable }).feed();
      add();
      await time.advance(2080);
      redis.flush();
      add();
      await time.advance(2000);
      expect(seen.starts.length).toBe(90);
    },
  );

  test('what was used still counts after a deploy changes the span', async () => {
    const { time, seen, join } = createFleet();
    const before = join({ quotas: [{ limit: 100, perMs: 3_600_000 }] });
    times(70, () => before.limiter.run(() => before.call()));
    await time.advance(5000);
    await before.limiter.close();
    join({ quotas: [{ limit: 100, perMs: 86_400_000 }] }).feed();
    await time.advance(5000);
    expect(seen.starts).toHaveLength(100);
  });

  test.each([
    ['bucket', 'bucket', 590, 600],
    ['bucket', 'sliding', 300, 300],
  ])('a %s beside a %s of 300 a minute lets %i to %i start in a minute', async (first, second, least, most) => {
    const { time, seen, join } = createFleet();
    for (const shape of [first, second]) join({ quotas: [{ limit: 300, perMs: 60_000, shape }] }).feed();
    await time.advance(60_000);
    expect(seen.starts.length).toBeGreaterThanOrEqual(least);
    expect(seen.starts.length).toBeLessThanOrEqual(most);
  });

  test('what was used still counts after a flush', async () => {
    const { time, redis, seen, join } = createFleet();
    times(3, () => join({ quotas: [{ limit: 90, perMs: 20_000 }] }).feed());
    await time.advance(5000);
    redis.flush();
    await time.advance(25_000);
    expect([fullestWindow(seen.starts, 20_000), seen.starts.length]).toEqual([90, 180]);
  });
});

test('all hold back when one is told Retry-After, a newcomer too', async () => {
  const { time, seen, join } = createFleet();
  const [told, other] = [join(), join().feed()];
  await time.advance(1000);
  told.limiter.run(() => Promise.reject(httpError(429, { 'retry-after': '5' }))).catch(() => {});
  await time.advance(1000);
  join().feed();
  expect(other.limiter.snapshot().boundBy).toBe('quota');
  await time.advance(5000);
  const later = seen.starts.map(([at]) => at).filter((at) => at > 1150);
  expect(Math.round(later[0] / 100)).toBe(60);
});

describe('while Redis is away', () => {
  test.each(['refusing', 'silent'])('(%s) each keeps its share, and a newcomer runs at its minimum', async (state) => {
    const { time, redis, join } = createFleet();
    const members = times(2, () => join({ maxConcurrency: 12 }).feed());
    await time.advance(1000);
    redis.state = state;
    members.push(join({ maxConcurrency: 12 }, { minConcurrency: 2 }).feed());
    await time.advance(30_000);
    expect(members.map(({ running }) => running)).toEqual([6, 6, 2]);
    for (const member of members) expect(codes(member)).toEqual(['FLYBALL_SHARED_UNREACHABLE']);
    expect(members[0].limiter.snapshot().shared.reachable).toBe(false);
    redis.flush();
    redis.state = 'up';
    await time.advance(2000);
    expect(shares(members)).toEqual([4, 4, 4]);
  });

  test.each([100, 700, 3000, 12_000])('for %i ms, each that splits keeps to its part of a quota', async (awayMs) => {
    const { time, redis, seen, join } = createFleet();
    times(4, () => join({ quotas: [{ limit: 100, perMs: 1000 }], whenUnreachable: 'split' }).feed());
    await time.advance(2500);
    redis.state = 'refusing';
    await time.advance(awayMs);
    redis.state = 'up';
    await time.advance(17_500 - awayMs);
    expect(fullestWindow(seen.starts, 1000)).toBeLessThanOrEqual(100);
    expect(seen.starts.length).toBeGreaterThan(1600);
  });

  const hourly = { quotas: [{ limit: 100, perMs: 3_600_000 }] };

  test.each(['keep', 'split'])('(%s) idle members that wake, and newcomers, use no quota', async (whenUnreachable) => {
    const { time, redis, seen, join } = createFleet();
    const add = () => join({ ...hourly, whenUnreachable });
    const members = times(3, add);
    for (const member of members) void member.limiter.run(() => member.call());
    await time.advance(60_000);
    redis.state = 'silent';
    for (const member of [...members, add()]) member.feed();
    await time.advance(5000);
    expect(seen.starts).toHaveLength(3);
    expect(members[0].limiter.snapshot().reason).toContain('while Redis is away');
    redis.state = 'up';
    await time.advance(20_000);
    expect(seen.starts).toHaveLength(100);
  });

  test("'hold' starts nothing", async () => {
    const { time, redis, join } = createFleet();
    const member = join({ maxConcurrency: 12, whenUnreachable: 'hold' }).feed();
    await time.advance(1000);
    redis.state = 'refusing';
    await time.advance(500);
    const { started } = member;
    await time.advance(20_000);
    expect([member.started, time.keepingAlive > 0]).toEqual([started, true]);
    redis.state = 'up';
    await time.advance(500);
    expect(member.running).toBe(12);
  });
});

describe('under enforce', () => {
  test('a new replica takes a share, and the learned limit outlives the member that found it', async () => {
    const { time, seen, join } = createFleet();
    const first = join({}, { mode: 'enforce', concurrency: 16, law: dialledLaw({ limit: 30 }) }).feed();
    await time.advance(2000);
    const later = times(2, () => join({}, { mode: 'enforce', concurrency: 16, law: stillLaw }).feed());
    await time.advance(2000);
    expect(shares([first, ...later])).toEqual([10, 10, 10]);
    first.freeze();
    await time.advance(11_000);
    expect([shares(later), seen.peak, later[0].limiter.learned().limit]).toEqual([[15, 15], 30, 30]);
  });

  test('the law goes on when the member that ran it is switched to fixed', async () => {
    const { time, join } = createFleet();
    const dial = { limit: 10 };
    const options = { mode: 'enforce', concurrency: 2, law: dialledLaw(dial) };
    const first = join({}, options).feed();
    await time.advance(2000);
    const second = join({}, options).feed();
    await time.advance(2000);
    first.limiter.update({ mode: 'fixed' });
    dial.limit = 30;
    await time.advance(3000);
    expect([first.running, second.limiter.learned().limit]).toEqual([2, 30]);
  });

  test('a fleet that knows nothing starts from what a lane remembers', async () => {
    const { time, join } = createFleet();
    const learned = { version: 1, at: time.wall(), limit: 7 };
    const member = join({}, { mode: 'enforce', concurrency: 8, law: stillLaw, learned }).feed();
    await time.advance(1000);
    expect(member.running).toBe(7);
  });

  test('a fleet with little work makes no call wait, though it has more members than slots', async () => {
    const { time, join } = createFleet();
    const members = times(10, () => join({}, { mode: 'enforce', concurrency: 8, law: stillLaw }));
    await time.advance(1000);
    for (const member of members) {
      void member.limiter.run(() => member.call(20));
      expect(member.started).toBe(1);
      await time.advance(300);
    }
  });

  test("the law goes on when Redis's clock is set back", async () => {
    const { time, join } = createFleet();
    const dial = { limit: 5 };
    const member = join({}, { mode: 'enforce', law: dialledLaw(dial) }).feed();
    await time.advance(2000);
    time.epoch -= 3_600_000;
    dial.limit = 9;
    await time.advance(2000);
    expect(member.running).toBe(9);
  });

  test('a fleet that starts during an outage leaves it with the first success', async () => {
    const { time, seen, join } = createFleet();
    const members = times(2, () => join({}, { mode: 'enforce', concurrency: 100 }));
    const call = (member) =>
      time.now() < 15_000 ? time.sleep(50).then(() => Promise.reject(httpError(503))) : member.call(1000);
    for (const member of members) member.feed(60, () => member.limiter.run(() => call(member)));
    await time.advance(15_000);
    expect(members[0].limiter.snapshot().boundBy).toBe('outage');
    await time.advance(10_000);
    expect(seen.running).toBeGreaterThan(50);
  });

  test("the law hears each call's size, whichever member ran it", async () => {
    const { time, join } = createFleet();
    const sizes = new Set();
    const law = () => ({ record: ({ size }) => void sizes.add(size) });
    for (const size of [0, 7, undefined]) {
      const member = join({}, { mode: 'enforce', concurrency: 6, law });
      member.feed(10, () => member.limiter.run(() => member.call(), { size }));
    }
    await time.advance(3000);
    expect(sizes).toEqual(new Set([0, 7, undefined]));
  });

  test('a law that throws stops nothing', async () => {
    const { time, join } = createFleet();
    const law = () => ({ record: () => JSON.parse('') });
    const member = join({}, { mode: 'enforce', concurrency: 5, law }).feed();
    await time.advance(2000);
    expect([member.running, codes(member)]).toEqual([5, ['FLYBALL_LAW_FAILED']]);
  });

  test.each([2, 12])('a fleet of %i with clocks an hour apart scores 0.92', { timeout: 60_000 }, async (instances) => {
    const scenario = { skewMs: 3_600_000, phases: [{ seconds: 120, servers: 60, ms: 400, instances }] };
    expect((await trial(sharing(2, 1), scenario, 1)).score).toBeGreaterThan(0.92);
  });
});

test.each([1, 2, 3, 4, 5, 6])(
  'under any schedule, the cap and the quota hold and all calls end (seed %i)',
  async (seed) => {
    const fleet = createFleet(seed);
    const terms = {
      maxConcurrency: 9,
      quotas: [{ limit: 3000, perMs: 2000, unit: 'tokens' }],
      whenUnreachable: 'hold',
    };
    const mode = () => ({ mode: fleet.random() < 0.5 ? 'fixed' : 'enforce' });
    const members = await runChaos(fleet, () => terms, mode);
    await fleet.time.advance(40_000);
    expect(fleet.seen.peak).toBeLessThanOrEqual(9);
    expect(fullestWindow(fleet.seen.starts, 2000)).toBeLessThanOrEqual(3000);
    expect(members.map(({ limiter }) => limiter.snapshot().waiting)).toEqual(members.map(() => 0));
  },
);

test.each([1, 2, 3, 4, 5, 6])('under any schedule, the default keeps a window or a bucket (seed %i)', async (seed) => {
  const fleet = createFleet(seed);
  const shape = seed % 2 ? 'sliding' : 'bucket';
  await runChaos(
    fleet,
    () => ({ quotas: [{ limit: 3000, perMs: 2000, unit: 'tokens', shape }] }),
    () => ({}),
  );
  await fleet.time.advance(40_000);
  for (const spanMs of shape === 'bucket' ? [100, 2000, 10_000] : [2000]) {
    const refill = shape === 'bucket' ? 1.5 * spanMs : 0;
    expect(fullestWindow(fleet.seen.starts, spanMs)).toBeLessThanOrEqual(3000 + refill);
  }
});

test.each([
  [() => shareThrough('redis://localhost'), 'a client of ioredis or node-redis'],
  [() => redisStore(Promise.resolve()), 'a client of ioredis or node-redis'],
  [() => shareThrough({ evalsha() {} }, { maxConcurrency: 0 }), 'maxConcurrency must be'],
  [() => shareThrough({ evalsha() {} }, { quotas: [{ limit: 5 }] }), 'perMs must be'],
  [() => shareThrough({ evalsha() {} }, { prefix: '{}' }), 'no braces'],
  [() => createLimiter({ shared: shareThrough({ evalsha() {} }) }), 'no name'],
  [() => createLimiter({ name: 'api', shared: { evalsha() {} } }), 'shareThrough(redis)'],
])('refuses bad input: %#', (make, words) => {
  expect(make).toThrow(words);
});
