// Tells a rise in failures from their background, the share that fails whatever the load.
//
// Refusals come back long before the calls that were accepted beside them. So calls are counted in the order of their
// starts: every call between two failures is taken as accepted. The test is a cumulative sum of log odds.
import type { Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import type { Futility } from './futility.ts';

export type Failure = Exclude<Sample['outcome'], 'success'>;

interface Background {
  /** A burst of failures counts once, so that one flood does not pass for a background. */
  bursts: number;
  accepted: number;
  /** The highest share that is believed. Steady refusals look just like a background, so more must be proved. */
  most: number;
}

export interface Alarm {
  /** Log of the odds that failures have risen. */
  odds: number;
  /** Failures of calls that took the place of a success, since those odds began to rise or the last cut. */
  replacements: number;
  /** The latest start that has failed, and the late failures that are yet to be taken off a gap. */
  ordinal: number;
  late: number;
  readonly background: Record<Failure, Background>;
}

const mostOf = (outcome: Failure): number =>
  ({ failure: TUNING.mostFailures, overload: TUNING.mostOverloads, throttled: TUNING.mostThrottled })[outcome];

/** Half a failure is assumed, at a share well below the most. */
const prior = (outcome: Failure): Background => ({
  bursts: 0.5,
  accepted: 1 / mostOf(outcome) ** 2,
  most: mostOf(outcome),
});

export function quietAlarm(): Alarm {
  const background = { failure: prior('failure'), overload: prior('overload'), throttled: prior('throttled') };
  return { odds: 0, replacements: 0, ordinal: 0, late: 0, background };
}

/** The calls accepted between the last failure and this one, or nothing if a later call has failed already. */
export function gapBefore(alarm: Alarm, ordinal: number): number | undefined {
  if (ordinal <= alarm.ordinal) {
    alarm.late++;
    return undefined;
  }
  const gap = ordinal - alarm.ordinal - 1 - alarm.late;
  alarm.ordinal = ordinal;
  alarm.late = 0;
  return Math.max(0, gap);
}

const shareOf = ({ bursts, accepted, most }: Background): number => Math.min(most, bursts / accepted);

/** Of all kinds together, leaving out what is only assumed. */
export function backgroundShare({ background }: Alarm): number {
  const shares = Object.values(background).map((kind) => shareOf({ ...kind, bursts: Math.max(0, kind.bursts - 1) }));
  return Math.min(
    0.9,
    shares.reduce((sum, share) => sum + share),
  );
}

/** A Retry-After rings it at once. */
export function rings(
  alarm: Alarm,
  { outcome, heldBy, retryAfterMs, replacedSuccess }: Sample,
  gap: number,
  isExpected: boolean,
): boolean {
  const kind = alarm.background[outcome as Failure];
  const share = shareOf(kind);
  // It is taken at the high end of its error, or a large background would keep ringing the alarm.
  const usual = share + (share * (1 - share)) / Math.sqrt(1 + kind.bursts);
  const excess = Math.max(TUNING.excess, Math.min(1 - TUNING.excess, TUNING.excessFactor * usual));
  const raised = usual + (1 - usual) * excess;
  alarm.odds = Math.max(0, alarm.odds + gap * Math.log(1 - excess));
  if (alarm.odds === 0) alarm.replacements = 0;
  if (replacedSuccess) alarm.replacements++;
  alarm.odds += Math.log(raised / usual);
  const threshold =
    heldBy === 'demand'
      ? TUNING.idleAlarmAt
      : isExpected && share < TUNING.believedBackground
        ? TUNING.wallAlarmAt
        : TUNING.alarmAt;
  if (alarm.odds < threshold && retryAfterMs === 0) return false;
  alarm.odds = threshold - TUNING.rearm;
  return true;
}

/** For calls that were accepted at a load that is thought to be safe. */
export function learnAccepted(alarm: Alarm, calls: number): void {
  for (const kind of Object.values(alarm.background)) {
    const keep = Math.min(1, TUNING.backgroundCalls / (kind.accepted + calls));
    kind.accepted = keep * (kind.accepted + calls);
    kind.bursts = Math.max(0.1, keep * kind.bursts);
  }
}

/** For a burst of failures at such a load. One that comes after a deep cut shows that the background has risen. */
export function learnBurst(alarm: Alarm, outcome: Failure, isCutDeep: boolean): void {
  const kind = alarm.background[outcome];
  const fade = kind.most > TUNING.mostFailures ? TUNING.provenFade : TUNING.backgroundFade;
  kind.bursts = fade * kind.bursts + 1;
  kind.accepted *= isCutDeep && kind.bursts < kind.most * kind.accepted ? TUNING.deepFade : fade;
  const ceiling = Math.min(TUNING.mostFailures, TUNING.provenFactor * mostOf(outcome));
  if (isCutDeep && kind.most < ceiling) kind.most = Math.min(ceiling, kind.most * TUNING.trust);
}

/** For plain failures that go on even one at a time. The next accepted calls undo it. */
export function learnAllFail(alarm: Alarm): void {
  alarm.background.failure = { bursts: 1, accepted: 1, most: 0.999 };
  alarm.odds = 0;
}

/** For failures that went on at this share however far the lane was cut. */
export function learnProven(alarm: Alarm, outcome: Failure, { bursts, accepted }: Futility): void {
  alarm.background[outcome] = {
    bursts,
    accepted,
    most: Math.min(TUNING.mostProven, bursts / accepted + TUNING.excess / 2),
  };
  alarm.odds = 0;
}

/** For failures that came with load. A large background may have been the same thing, mistaken. */
export function doubtBackground(alarm: Alarm, outcome: Failure): void {
  const kind = alarm.background[outcome];
  kind.most = Math.max(TUNING.believedBackground, TUNING.doubt * kind.most);
}

export function forgetBackground(alarm: Alarm, outcome: Failure): void {
  alarm.background[outcome] = prior(outcome);
}
