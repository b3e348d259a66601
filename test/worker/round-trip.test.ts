import { expect, it } from 'vitest';
import { setUp, steerable } from './support.ts';

/** Jobs done in 20 s by a service that takes its calls one after another, from a queue that is `tripMs` away. */
async function jobsDone(mode, tripMs, callMs, pollWaitMs) {
  const { clock, queue, start } = setUp();
  let [done, freeAt] = [0, 0];
  const poll = ({ count }) => clock.sleep(tripMs).then(() => Array.from({ length: count }, () => ({})));
  const report = () => clock.sleep(tripMs).then(() => done++);
  const handler = () => clock.sleep((freeAt = Math.max(freeAt, clock.now()) + callMs) - clock.now());
  start(queue({ poll, report, backlog: async () => 10_000 }), {
    mode,
    pollWaitMs,
    concurrency: 16,
    maxConcurrency: 64,
    handler,
  });
  await clock.advance(20_000);
  return done;
}

it.each([
  [20, 0.2, 0],
  [20, 1, 0],
  [20, 3, 0],
  [20, 10, 0],
  [50, 2, 0],
  [50, 2, 250],
])(
  'with the queue %i ms away, enforce keeps up with its number on calls of %f ms, with polls that may wait %i ms',
  async (...scene) => {
    const fixed = await jobsDone('fixed', ...scene);
    expect(await jobsDone('enforce', ...scene)).toBeGreaterThan(0.95 * fixed);
  },
);

it('does not count the time for which a poll waited for its jobs', async () => {
  const { clock, queue, start } = setUp();
  const { law, samples } = steerable(16);
  const source = queue({}, 1);
  start(source, { mode: 'enforce', law, gatherMs: 0, pollWaitMs: 1000, handler: () => clock.sleep(10) });
  for (let burst = 0; burst < 20; burst++) {
    source.add(16);
    await clock.advance(500);
  }
  expect(new Set(samples.map(({ latencyMs }) => latencyMs))).toEqual(new Set([10]));
});
