import { describe, expect, test } from 'vitest';
import { autoPoolSize, linkPool } from '../../src/integrations/pool/index.ts';
import { FakePool, setUp, thrownBy } from './support.ts';

const link = (size, options) => linkPool(new FakePool(size), options);

describe.each(['fixed', 'observe', 'enforce'])('in %s mode', (mode) => {
  test('45 tasks fit a pool of 50, and 46 do not', () => {
    const { limiter } = setUp();
    expect(limiter({ mode, concurrency: 45, pool: link(50) }).snapshot().limit).toBe(45);
    expect(thrownBy(() => limiter({ mode, concurrency: 46, pool: link(50) })).code).toBe('FLYBALL_POOL_TOO_SMALL');
  });

  test('a least concurrency must fit too', () => {
    expect(() => setUp().limiter({ mode, minConcurrency: 6, pool: link(10) })).toThrow(/lower minConcurrency .* to 5/);
  });

  test('the default concurrency gives way', () => {
    const { limiter } = setUp();
    expect(limiter({ mode, pool: link(10) }).snapshot().limit).toBe(5);
    expect(limiter({ mode, pool: link(20, { connectionsPerTask: 4 }) }).snapshot().limit).toBe(3);
    expect(limiter({ mode, pool: link(100) }).snapshot().limit).toBe(16);
  });
});

test('a ceiling must fit wherever the lane adapts', () => {
  const { limiter } = setUp();
  for (const mode of ['observe', 'enforce']) {
    const tooHigh = { mode, concurrency: 8, maxConcurrency: 46, pool: link(50) };
    expect(() => limiter(tooHigh)).toThrow(/lower maxConcurrency .* to 45/);
  }
  expect(limiter({ mode: 'fixed', maxConcurrency: 46, pool: link(50) }).snapshot().limit).toBe(16);
});

test('the error gives the figures and each fix', () => {
  const pool = link(50, { name: 'main', connectionsPerTask: 3 });
  expect(thrownBy(() => setUp().limiter({ name: 'orders', concurrency: 16, pool })).message).toBe(
    [
      'Lane "orders" does not fit "main". 53 connections needed, but the pool has 50:',
      '  48 for lane "orders" (16 tasks × 3 connections)',
      '  5 for the safety margin',
      'Do one of these:',
      "  - raise the pool's size to 53 or more",
      '  - create the pool with the size that autoPoolSize() gives',
      '  - lower concurrency of lane "orders" to 15 or less',
      '  - have each task hold at most 2, and lower connectionsPerTask to match',
      '  - lower safetyMargin to 2, which leaves less for heartbeats',
    ].join('\n'),
  );
});

describe('lanes that share a pool', () => {
  test('are summed across links and controllers, and a refused lane leaves no trace', () => {
    const [pool, one, other] = [new FakePool(50), setUp(), setUp()];
    one.limiter({ name: 'a', concurrency: 25, pool: linkPool(pool) });
    const pairs = linkPool(pool, { connectionsPerTask: 2 });
    expect(() => other.limiter({ name: 'b', mode: 'observe', concurrency: 11, pool: pairs })).toThrow(
      /25 for lane "a".*\n.*22 for lane "b"/,
    );
    expect(other.limiter({ name: 'b', concurrency: 10, pool: pairs }).snapshot()).toMatchObject({
      name: 'b',
      limit: 10,
    });
  });

  test('are not summed when they adapt', () => {
    const [{ limiter }, pool] = [setUp(), link(50)];
    limiter({ concurrency: 45, pool });
    expect(limiter({ mode: 'enforce', concurrency: 45, pool }).snapshot().mode).toBe('enforce');
  });

  test('a closed lane gives its part back', async () => {
    const [{ limiter }, pool] = [setUp(), link(50)];
    await limiter({ concurrency: 45, pool }).close();
    expect(limiter({ concurrency: 45, pool }).snapshot().limit).toBe(45);
  });

  test('a default takes what given numbers leave, and never stands in their way', () => {
    const [{ limiter }, pool] = [setUp(), link(50)];
    limiter({ pool });
    limiter({ concurrency: 40, pool });
    expect(limiter({ pool }).snapshot().limit).toBe(5);
    limiter({ concurrency: 5, pool });
    expect(limiter({ pool }).snapshot().limit).toBe(1);
  });

  test('keep the greatest margin that was given, for as long as its lane is open', async () => {
    const [{ limiter }, pool] = [setUp(), new FakePool(50)];
    const narrow = linkPool(pool, { safetyMargin: 2 });
    limiter({ pool: narrow });
    limiter({ pool: linkPool(pool) });
    expect(narrow.snapshot().safetyMargin).toBe(2);
    const wide = limiter({ pool: linkPool(pool, { safetyMargin: 20 }) });
    expect(narrow.snapshot().safetyMargin).toBe(20);
    await wide.close();
    expect(narrow.snapshot().safetyMargin).toBe(2);
  });

  test('a wider margin may not squeeze out a lane that is there', () => {
    const [{ limiter }, pool] = [setUp(), new FakePool(50)];
    limiter({ name: 'first', concurrency: 45, pool: linkPool(pool) });
    expect(() => limiter({ pool: linkPool(pool, { safetyMargin: 6 }) })).toThrow(/45 for lane "first"/);
    expect(linkPool(pool).snapshot().safetyMargin).toBe(5);
  });
});

describe('a tiny pool', () => {
  test.each([1, 2, 5])('of %i shrinks the default margin to leave one task, and says so', async (size) => {
    const { limiter, said } = setUp();
    const lane = limiter({ pool: link(size) });
    expect(await lane.run(() => 'ran')).toBe('ran');
    expect(lane.snapshot()).toMatchObject({ limit: 1, pool: { safetyMargin: size - 1 } });
    expect(said('FLYBALL_POOL_MARGIN_REDUCED')).toHaveLength(1);
  });

  test('refuses a given margin or a task that leaves no room', () => {
    const { limiter } = setUp();
    expect(() => limiter({ pool: link(5, { safetyMargin: 5 }) })).toThrow(/lower safetyMargin to 4/);
    expect(() => limiter({ pool: link(2, { connectionsPerTask: 3 }) })).toThrow(/3 connections needed/);
  });
});

test.each([
  [{ safetyMargin: -1 }, /safetyMargin must be a whole number of at least 0, but is -1/],
  [{ connectionsPerTask: 1.5 }, /connectionsPerTask must be .* 1\.5/],
  [{ safteyMargin: 3 }, /no option 'safteyMargin'/],
])('linkPool refuses %o', (options, message) => {
  expect(() => link(50, options)).toThrow(message);
});

test('auto-sizing adds 10, or the margin if that is greater', () => {
  expect(autoPoolSize({ tasks: 100 })).toBe(110);
  expect(autoPoolSize({ tasks: 45, connectionsPerTask: 3, safetyMargin: 0 })).toBe(145);
  expect(autoPoolSize({ tasks: 100, safetyMargin: 25 })).toBe(125);
  expect(() => autoPoolSize({})).toThrow(/tasks must be a whole number/);
});
