// Keeps a call's `tracking` in step as it starts and as it settles.
import type { Result, Slot } from '../../core/index.ts';
import { unwatchSignal } from './abort-watch.ts';
import type { Call, Tracking } from './call.ts';
import { dropLastResult } from './retry.ts';

export function start(call: Call, slot: Slot, now: number): void {
  const { tracking } = call;
  if (tracking !== undefined) {
    tracking.slot = slot;
    slot.size = tracking.size;
    if (tracking.tries !== undefined) dropLastResult(tracking.tries);
  }
  slot.run(call.handler, call, now, call.submittedAt);
}

export function untrack(call: Call, { signal, endInnerCall, tries }: Tracking, result: Result): void {
  if (signal !== undefined) unwatchSignal(signal, call);
  endInnerCall?.();
  if (tries !== undefined && tries.last !== result) dropLastResult(tries);
}
