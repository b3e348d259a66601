import fc from 'fast-check';
import { expect, it } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { createRig, keyed } from '../stream/support.ts';
import { httpError } from '../support/world.ts';
import { setUp } from './support.ts';

const shape = fc.record({
  seed: fc.nat(),
  mode: fc.constantFrom('fixed', 'observe', 'enforce'),
  concurrency: fc.integer({ min: 1, max: 8 }),
  outageGraceMs: fc.constantFrom(undefined, 0, 600_000),
  jobs: fc.integer({ min: 1, max: 6 }),
  takesBack: fc.constantFrom('postpone', 'mayRerun', 'report'),
});

/** It ignores its signal, and for a minute it is mostly too slow or refused. */
function stubborn(clock, seed) {
  const random = seededRandom(seed);
  const [running, overlaps, done] = [new Set(), [], new Set()];
  async function run(id) {
    if (running.has(id)) overlaps.push(id);
    running.add(id);
    const isBad = clock.now() < 60_000 && random() < 0.9;
    await clock.sleep(isBad && random() < 0.6 ? 120_000 * random() ** 4 + 1001 : 10);
    running.delete(id);
    if (isBad) throw httpError(503);
    done.add(id);
  }
  return { run, overlaps, done };
}

it('no job of a polled queue ever overlaps itself, even on two workers', async () => {
  const play = async ({ seed, jobs, takesBack, ...options }) => {
    const { clock, queue, start } = setUp();
    const { run, overlaps, done } = stubborn(clock, seed);
    const requeue = async (job) => void source.jobs.push(job);
    const means = {
      postpone: { postpone: async (job, ms) => void clock.after(ms, () => requeue(job), true) },
      mayRerun: { mayRerun: () => true, handBack: requeue, handBackCosts: true },
    };
    const source = queue({ report: async (job, { ok }) => ok || requeue(job), ...means[takesBack] }, 1).add(jobs);
    for (const name of ['a', 'b']) start(source, { ...options, name, timeoutMs: 1000, handler: ({ id }) => run(id) });
    await clock.advance(200_000);
    expect([overlaps, done.size]).toEqual([[], jobs]);
  };
  await fc.assert(fc.asyncProperty(shape, play), { seed: 1, numRuns: 40 });
}, 60_000);

it('no record of a log ever overlaps itself', async () => {
  const play = async ({ seed, jobs, mode, concurrency, outageGraceMs }) => {
    const options = { mode, concurrency, outageGraceMs };
    const rig = createRig({ ...options, ordering: 'none', timeoutMs: 1000, handler: ({ offset }) => run(offset) });
    const { run, overlaps, done } = stubborn(rig.clock, seed);
    rig.deliver(keyed('k'.repeat(jobs)));
    await rig.clock.advance(200_000);
    expect([overlaps, done.size]).toEqual([[], jobs]);
  };
  await fc.assert(fc.asyncProperty(shape, play), { seed: 1, numRuns: 20 });
}, 60_000);
