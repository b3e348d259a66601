import { REASONS } from './reasons.ts';
import type { Plan, Step } from './step.ts';
import type { Reading } from './window.ts';

/** Below this a flood costs too little, and shows in too few calls, to be worth looking for. */
const LARGE_START = 48;
/** The fastest of the first calls is compared with the fastest of the next. */
const FIRST_CALLS = 64;
const NEXT_CALLS = 16;
const FAR_SLOWER = 4;

/**
 * Takes the first reading. The very first calls meet an empty downstream, so if even the fastest of the next few is
 * far slower, they stood in a line. That is known long before a flood could be measured, and the limit drops at once.
 */
export function* opening(step: Step, min: number): Plan<{ limit: number; from: Reading }> {
  if (step.limit >= LARGE_START) {
    const calls = Math.min(FIRST_CALLS, step.limit / 2);
    const first = yield { ...step, calls };
    const next = yield { ...step, calls: NEXT_CALLS };
    const share = (FAR_SLOWER * first.fastestMs) / next.fastestMs;
    if (next.busy && share < 1) {
      const evidence = { firstMs: first.fastestMs, nextMs: next.fastestMs };
      step = { limit: Math.max(min, Math.ceil(calls * share)), reason: REASONS.bornFlooded, evidence };
    }
  }
  let from = yield step;
  while (!from.busy) from = yield step;
  return { limit: step.limit, from };
}
