import type { Plan } from './step.ts';
import type { Reading } from './window.ts';

const REASON = 'Measuring the starting limit.';
/** Below this a flood costs too little, and shows in too few calls, to be worth looking for. */
const LARGE_START = 48;
const FIRST_CALLS = 64;
const NEXT_CALLS = 16;
const FAR_SLOWER = 4;

/**
 * Takes the first reading. The very first calls meet an empty downstream, so if even the fastest of the next few is
 * far slower, they stood in a line. That is known long before a flood could be measured, and the limit drops at once.
 */
export function* opening(start: number, min: number): Plan<{ limit: number; from: Reading }> {
  let step = { limit: start, reason: REASON };
  if (start >= LARGE_START) {
    const calls = Math.min(FIRST_CALLS, start / 2);
    const first = yield { ...step, calls };
    const next = yield { ...step, calls: NEXT_CALLS };
    const share = (FAR_SLOWER * first.fastestMs) / next.fastestMs;
    if (next.busy && share < 1) {
      const reason = 'The first calls were far faster than the next, so the starting limit is too high.';
      step = { limit: Math.max(min, Math.ceil(calls * share)), reason };
    }
  }
  let from = yield step;
  while (!from.busy) from = yield step;
  return { limit: step.limit, from };
}
