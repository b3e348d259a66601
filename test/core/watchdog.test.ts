import { expect, test } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { createWorld, feed, never, stillLaw } from '../support/world.ts';

/** Each has a mean of 8 s. */
const TAILS = {
  exponential: (random) => -8000 * Math.log(random()),
  lognormal: (random) => 2600 * Math.exp(1.5 * Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random())),
  pareto: (random) => 4000 / Math.sqrt(random()),
};

test.each(Object.keys(TAILS).flatMap((tail) => [1, 2, 3].map((seed) => [tail, seed])))(
  'healthy %s calls raise no warning in half an hour (seed %i)',
  async (tail, seed) => {
    const { clock, limiter, warnings } = createWorld();
    const random = seededRandom(seed);
    feed(limiter({ mode: 'enforce', law: stillLaw }), 32, () => clock.sleep(TAILS[tail](random)));
    await clock.advance(1_800_000);
    expect(warnings).toEqual([]);
  },
);

test.each(['fixed', 'enforce'])('in %s mode, time for which the process was frozen is no stall', async (mode) => {
  const { clock, limiter, warnings } = createWorld();
  const lane = limiter({ mode, concurrency: 2 });
  const inSteps = async () => {
    for (let step = 0; step < 20; step++) await clock.sleep(1000);
  };
  feed(lane, 4, inSteps);
  await clock.advance(500);
  clock.time += 600_000;
  void lane.run(inSteps);
  lane.snapshot();
  await clock.advance(120_000);
  expect(warnings).toEqual([]);
});

test('a real hang after a freeze is still reported', async () => {
  const { clock, limiter, warnings } = createWorld();
  void limiter({ mode: 'enforce' }).run(never);
  clock.time += 600_000;
  await clock.advance(62_000);
  expect(warnings).toMatchObject([{ code: 'FLYBALL_WEDGED' }]);
});
