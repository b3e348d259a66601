import { expect, test } from 'vitest';
import { gaps, never, poolOf, setUp } from './support.ts';

test('a close that times out resolves only after aborted jobs are handed back', async () => {
  const { clock, queue, start, finish } = setUp();
  const returned = [];
  const source = queue({ handBack: (job) => clock.sleep(300).then(() => returned.push(job.id)) }).add(1);
  const handler = (_job, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject));
  const worker = start(source, { handler });
  await clock.advance(100);
  expect(await finish(worker.close({ timeoutMs: 100 }).then(() => [...returned]))).toEqual([0]);
});

test.each([
  [100, 100],
  [100, 5000],
  [2000, 5000],
])('long polls of %i ms with an interval of %i ms still back off', async (standbyWaitMs, pollIntervalMs) => {
  const { clock, queue, start } = setUp();
  const source = queue();
  start(source, { standbyWaitMs, pollIntervalMs });
  await clock.advance(60_000);
  expect(source.polls.length).toBeLessThan(20);
});

test("a fixed lane's idle polls do not wait behind those of enforce lanes", async () => {
  const { clock, queue, start } = setUp();
  for (let index = 0; index < 200; index++) start(queue({}, 100), { mode: 'enforce' });
  const source = queue({}, 5);
  start(source, { pool: poolOf(3), concurrency: 3 });
  await clock.advance(60_000);
  expect(Math.max(...gaps([...source.polls.map(({ at }) => at), 60_000]))).toBeLessThanOrEqual(5000);
});

test('a source is cut off before close resolves, at most a second after the timeout', async () => {
  const { clock, queue, start, finish } = setUp();
  const cuts = [];
  const source = queue({ afterClose: never, cutOff: () => cuts.push(clock.now()) }).add(1);
  const worker = start(source, { handler: never });
  await clock.advance(100);
  expect(await finish(worker.close({ timeoutMs: 100 }).then(() => [...cuts]))).toEqual([1200]);
  expect(clock.keepingAlive).toBe(0);
});
