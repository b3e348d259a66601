// Measures a quota as the calls accepted from one spell of refusals to the next. That leaves out a saved-up burst, and
// takes in a whole window whatever its length.
import { FOREVER, TUNING } from './constants.ts';

export interface RateSpan {
  readonly from: number;
  accepted: number;
  /** The lane ran out of work, so it may have used less than it was allowed. */
  idle: boolean;
  /** Every call was refused for a long time, which an outage would explain as well as a quota. */
  blocked: boolean;
  /** The rate of the span before, if that was blocked too. */
  readonly blockedBefore: number;
}

export const firstSpan = (): RateSpan => ({ from: 0, accepted: 0, idle: true, blocked: false, blockedBefore: FOREVER });

/** The most calls a second that the quota can be, and the span to go on with. `background` is a share of failures. */
export function closeSpan(span: RateSpan, now: number, background: number): [perSecond: number, next: RateSpan] {
  const { from, accepted, idle, blocked, blockedBefore } = span;
  if (!idle && accepted < TUNING.rateCalls) return [FOREVER, span];
  const measured = idle || now <= from ? FOREVER : (1000 * accepted) / (now - from) / (1 - background);
  const next = { from: now, accepted: 0, idle: false, blocked: false, blockedBefore: blocked ? measured : FOREVER };
  // A blocked span is believed only when it repeats, as a window does.
  return [blocked ? Math.max(measured, blockedBefore) : measured, next];
}
