// Guards the default law. Seeds repeat exactly, so a failure is never chance.
import { beforeAll, describe, expect, test } from 'vitest';
import { drawJobs } from '../../bench/jobs/job.ts';
import { scoreJobs, summarise } from '../../bench/jobs/run.ts';
import { contenderNamed } from '../../bench/simulator/contenders.ts';
import { everyday } from '../../bench/simulator/everyday.ts';
import { generated, mixtures } from '../../bench/simulator/generate.ts';
import { quick } from '../../bench/simulator/quick.ts';
import { runSuite } from '../../bench/simulator/suite.ts';
import { FULL } from '../support/full.ts';

const SLOW = { timeout: 600_000 };
const only = (scenarios, isWanted) =>
  Object.fromEntries(Object.entries(scenarios).filter(([, each]) => isWanted(each)));
const isFleet = ({ phases }) => phases[0].instances > 1;
const fleets = only(quick(generated(7101, 7400)), isFleet);
const apart = Object.fromEntries(Object.entries(fleets).map(([name, each]) => [name, { ...each, skewMs: 60_000 }]));

describe('on whole jobs', () => {
  const jobs = drawJobs(1001, FULL ? 1180 : 1036);
  let summary;
  beforeAll(async () => {
    summary = summarise(await scoreJobs(contenderNamed('knee'), jobs));
  }, SLOW.timeout);

  test('it beats the starting number', () => expect(summary.mean).toBeGreaterThan(summary.unchanged + 0.03));

  // The aim, which the law misses. Most of the harm is on the service that locks its callers out.
  test.fails('it seldom harms', () => expect(summary.harmed).toBeLessThanOrEqual(0.06 * jobs.length));

  test('it harms no more than it is known to', () => expect(summary.harmed).toBeLessThanOrEqual(FULL ? 19 : 6));
});

test.each([
  ['everyday scenarios', quick(everyday), { mean: 0.85, mostHarmed: 0 }],
  ['fleets with their clocks apart', apart, { mean: 0.85, mostHarmed: 2 }],
  ...(FULL
    ? [
        ['generated scenarios', quick(generated(7001, 7100)), { mean: 0.88, mostHarmed: 1 }],
        ['mixtures', quick(mixtures(7001, 7050)), { mean: 0.92, mostHarmed: 0 }],
        ['fleets', fleets, { mean: 0.85, mostHarmed: 1 }],
      ]
    : []),
])('on %s it keeps its score, and harms no more', SLOW, async (_name, scenarios, { mean, mostHarmed }) => {
  const run = await runSuite('knee', scenarios, { harm: true });
  expect(run.mean).toBeGreaterThanOrEqual(mean);
  expect(run.harmed.length, `harmed: ${run.harmed.join(', ')}`).toBeLessThanOrEqual(mostHarmed);
});

// One false sign of other instances can hold a lane at half the best limit for good, so one seed is not enough.
test('a lone lane climbs a knee that is soft', SLOW, async () => {
  const soft = { phases: [{ seconds: 60, servers: 50, ms: 100, softness: 0.5 }] };
  for (const seed of [1, 2, 3, 4]) expect((await runSuite('knee', { soft }, { seed })).mean).toBeGreaterThan(0.7);
});

test('no instance of an out-of-step fleet creeps up to take the downstream', SLOW, async () => {
  const fleet = { start: 7, skewMs: 60_000, phases: [{ seconds: 400, servers: 20, ms: 400, instances: 3 }] };
  for (const seed of [1, 2, 3, 4]) expect((await runSuite('knee', { fleet }, { seed })).mean).toBeGreaterThan(0.75);
});

test('nor does one of eight, with the downstream just full', SLOW, async () => {
  const fleet = { skewMs: 60_000, phases: [{ seconds: 300, servers: 120, ms: 400, instances: 8 }] };
  for (const seed of [1, 2, 3, 4]) expect((await runSuite('knee', { fleet }, { seed })).mean).toBeGreaterThan(0.85);
});
