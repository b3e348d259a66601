import { expect, test } from 'vitest';
import { createRig, keyed } from '../stream/support.ts';
import { setUp, steerable } from './support.ts';

const sizes = [5, -1, 7];
const REFUSAL = "The size function's result must be a number of at least 0, but is -1.";

test("a job's size reaches the law, and a bad one fails that job alone", async () => {
  const { clock, queue, start } = setUp();
  const { law, samples } = steerable(4);
  const source = queue().add(3);
  start(source, { mode: 'enforce', law, size: ({ id }) => sizes[id] });
  await clock.advance(1000);
  expect(samples.filter(({ outcome }) => outcome === 'success').map(({ size }) => size)).toEqual([5, 7]);
  expect(source.reports.map(({ result }) => result.error?.message)).toEqual([REFUSAL, undefined, undefined]);
});

test.each([undefined, 3])('a record with a bad size goes to the dead letters, with batchSize %s', async (batchSize) => {
  const [handled, dead] = [[], []];
  const rig = createRig({
    batchSize,
    [batchSize ? 'batchHandler' : 'handler']: (input) => void handled.push(...[input].flat().map((r) => r.offset)),
    size: ({ offset }) => sizes[offset],
    retry: { attempts: 1 },
    deadLetter: ({ offset }, error) => dead.push([offset, error.message]),
  });
  rig.deliver(keyed('abc'));
  expect(await rig.committed()).toMatchObject({ offset: 3 });
  expect([handled, dead]).toEqual([[0, 2], [[1, REFUSAL]]]);
});

test.each([undefined, 4])('records keep a quota of their cost, with batchSize %s', async (batchSize) => {
  const rig = createRig({
    batchSize,
    cost: () => ({ tokens: 4 }),
    quotas: [{ limit: 10, perMs: 1000, unit: 'tokens' }],
  });
  rig.deliver(keyed('abcde'));
  await rig.clock.advance(900);
  expect(rig.running()).toEqual([0, 1]);
  await rig.clock.advance(300);
  expect(rig.running()).toEqual([0, 1, 2, 3]);
});

test('a paused consumer starts no record until it resumes', async () => {
  const rig = createRig();
  rig.engine.pause();
  rig.deliver(keyed('ab'));
  await rig.clock.advance(60_000);
  expect(rig.running()).toEqual([]);
  rig.engine.resume();
  expect(rig.running()).toEqual([0, 1]);
});
