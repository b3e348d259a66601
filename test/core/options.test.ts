import { afterEach, describe, expect, test, vi } from 'vitest';
import { createController, createLimiter, defaultController } from '../../src/index.ts';
import { createWorld } from '../support/world.ts';

afterEach(() => vi.unstubAllEnvs());

describe.each(['concurrency', 'minConcurrency', 'maxConcurrency'])('%s', (key) => {
  test.each([0, -1, Number.NaN, 1.5, '8', null, Infinity])('refuses %o by name', (value) => {
    expect(() => createLimiter({ [key]: value })).toThrow(new RegExp(`${key} must be a whole number .*${value}`));
  });
});

test.each([
  [{ concurency: 4 }, /no option 'concurency'.*concurrency/],
  [{ toString: 4 }, /no option 'toString'/],
  [{ mode: 'adaptive' }, /mode must be one of .* 'adaptive'/],
  [{ law: 'vegas' }, /law must be knee, gradient2/],
  [{ mode: 'enforce', law: () => ({}) }, /record method/],
  [{ rate: 0 }, /rate must be/],
  [{ timeoutMs: 2 ** 31 }, /timeoutMs must be/],
  [{ maxWaiting: -1 }, /maxWaiting must be/],
  [{ retry: { attempts: 0 } }, /attempts must be/],
  [{ retry: { baseMs: 9, maxMs: 1 } }, /baseMs \(9\) is above maxMs \(1\)/],
  [{ minConcurrency: 9, maxConcurrency: 2 }, /minConcurrency \(9\) is above maxConcurrency \(2\)/],
  [{ concurrency: 9, maxConcurrency: 2 }, /concurrency \(9\) is above maxConcurrency \(2\)/],
  [{ concurrency: 1, minConcurrency: 2 }, /minConcurrency \(2\) is above concurrency \(1\)/],
  [{ pool: { password: 'secret' } }, /linkPool\(pool\), but is \[Object\]/],
  [8, /takes an object of options, but got 8/],
])('a limiter refuses %o', (options, message) => {
  expect(() => createLimiter(options)).toThrow(message);
});

test.each([
  [{ minCapacity: 9, maxCapacity: 2 }, /minCapacity \(9\) is above/],
  [{ cpuTarget: 80 }, /cpuTarget must be a fraction/],
  [{ heapTarget: 0.9, heapPause: 0.5 }, /heapTarget \(0.9\) is above/],
  [{ clock: { now: Date.now } }, /clock must be/],
  [{ capacity: 3 }, /no option 'capacity'/],
])('a controller refuses %o', (options, message) => {
  expect(() => createController(options)).toThrow(message);
});

test.each([
  [{}, 16],
  [{ maxConcurrency: 4 }, 4],
  [{ minConcurrency: 40 }, 40],
  [{ concurrency: 5000 }, 5000],
  [{ concurrency: undefined }, 16],
])('defaults give way to %o', (options, limit) => {
  expect(
    createWorld()
      .limiter({ mode: 'enforce', ...options })
      .snapshot().limit,
  ).toBe(limit);
});

test.each([
  ['observe', undefined, 'observe', 0],
  [' OBSERVE ', undefined, 'observe', 0],
  ['enforce', undefined, 'observe', 1],
  ['banana', undefined, 'fixed', 1],
  ['', undefined, 'fixed', 0],
  ['observe', 'fixed', 'fixed', 0],
  ['fixed', 'enforce', 'enforce', 0],
])('FLYBALL_MODE=%s with mode %s gives %s', (ambient, mode, expected, warned) => {
  vi.stubEnv('FLYBALL_MODE', ambient);
  const { limiter, warnings } = createWorld();
  expect([limiter({ mode }), limiter({ mode })].map((lane) => lane.snapshot().mode)).toEqual([expected, expected]);
  expect(warnings).toHaveLength(warned);
});

test('an option that fixed mode cannot honour is warned of', () => {
  const { limiter, warnings } = createWorld();
  limiter({ maxConcurrency: 50 });
  expect(warnings).toMatchObject([
    { code: 'FLYBALL_OPTION_IGNORED', message: expect.stringContaining('maxConcurrency') },
  ]);
});

test('a warning that nobody listens to goes to the process', () => {
  const emitWarning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  createLimiter({ controller: createController(), maxConcurrency: 50 });
  expect(emitWarning).toHaveBeenCalledOnce();
  emitWarning.mockRestore();
});

test('a second lane of one name gets a name of its own', () => {
  const { limiter, warnings } = createWorld();
  expect([limiter({ name: 'db' }), limiter({ name: 'db' })].map((lane) => lane.snapshot().name)).toEqual([
    'db',
    'db-1',
  ]);
  expect(warnings).toMatchObject([{ code: 'FLYBALL_DUPLICATE_NAME' }]);
});

test('the default controller is shared, and made anew after it closes', async () => {
  const limiter = createLimiter({ name: 'shared' });
  const first = defaultController();
  expect(first.snapshot().lanes).toContainEqual(limiter.snapshot());
  await first.close();
  expect(await createLimiter().run(() => 'works')).toBe('works');
  expect(defaultController()).not.toBe(first);
});
