import { expect, it } from 'vitest';
import { setUp } from './support.ts';

/** Jobs done in 20 s by a service that takes its calls one after another, from a queue that is `tripMs` away. */
async function jobsDone(mode, tripMs, callMs) {
  const { clock, queue, start } = setUp();
  let [done, freeAt] = [0, 0];
  const poll = ({ count }) => clock.sleep(tripMs).then(() => Array.from({ length: count }, () => ({})));
  const report = () => clock.sleep(tripMs).then(() => done++);
  const handler = () => clock.sleep((freeAt = Math.max(freeAt, clock.now()) + callMs) - clock.now());
  start(queue({ poll, report }), { mode, concurrency: 16, maxConcurrency: 64, handler });
  await clock.advance(20_000);
  return done;
}

it.each([
  [20, 0.2],
  [20, 1],
  [20, 3],
  [20, 10],
  [50, 2],
])(
  'with the queue %i ms away, enforce keeps up with its number on calls of %f ms',
  async (tripMs, callMs) => {
    const fixed = await jobsDone('fixed', tripMs, callMs);
    expect(await jobsDone('enforce', tripMs, callMs)).toBeGreaterThan(0.95 * fixed);
  },
  60_000,
);
