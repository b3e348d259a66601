// Guards the default law on samples that it was not tuned on. Seeds repeat exactly, so a failure is never chance.
import { expect, test } from 'vitest';
import { everyday } from '../../bench/simulator/everyday.ts';
import { generated, mixtures } from '../../bench/simulator/generate.ts';
import { quick } from '../../bench/simulator/quick.ts';
import { runSuite } from '../../bench/simulator/suite.ts';

const only = (scenarios, isWanted) =>
  Object.fromEntries(Object.entries(scenarios).filter(([, each]) => isWanted(each)));
const isFleet = ({ phases }) => phases[0].instances > 1;
const fleets = only(quick(generated(7101, 7400)), isFleet);
const apart = Object.fromEntries(Object.entries(fleets).map(([name, each]) => [name, { ...each, skewMs: 60_000 }]));

test.each([
  ['generated scenarios', quick(generated(7001, 7100)), { mean: 0.88, mostHarmed: 1 }],
  ['mixtures', quick(mixtures(7001, 7050)), { mean: 0.92, mostHarmed: 0 }],
  ['fleets', fleets, { mean: 0.85, mostHarmed: 1 }],
  ['fleets with their clocks apart', apart, { mean: 0.85, mostHarmed: 2 }],
  ['everyday scenarios', quick(everyday), { mean: 0.9, mostHarmed: 0 }],
])(
  'on %s it keeps its score, and harms no more',
  { timeout: 600_000 },
  async (_name, scenarios, { mean, mostHarmed }) => {
    const run = await runSuite('knee', scenarios, { harm: true });
    expect(run.mean).toBeGreaterThanOrEqual(mean);
    expect(run.harmed.length, `harmed: ${run.harmed.join(', ')}`).toBeLessThanOrEqual(mostHarmed);
  },
);

// One false sign of other instances can hold a lane at half the best limit for good, so one seed is not enough.
test('a lone lane climbs a knee that is soft', { timeout: 600_000 }, async () => {
  const soft = { phases: [{ seconds: 60, servers: 50, ms: 100, softness: 0.5 }] };
  for (const seed of [1, 2, 3, 4]) expect((await runSuite('knee', { soft }, { seed })).mean).toBeGreaterThan(0.7);
});

// A known fault (docs/laws.md, "Limits"): seed 1 scores 0.35. Remove `fails` once the law meets this.
test.fails('no instance of an out-of-step fleet creeps up to take the downstream', { timeout: 600_000 }, async () => {
  const fleet = { start: 7, skewMs: 60_000, phases: [{ seconds: 400, servers: 20, ms: 400, instances: 3 }] };
  for (const seed of [1, 2, 3, 4]) expect((await runSuite('knee', { fleet }, { seed })).mean).toBeGreaterThan(0.75);
});
