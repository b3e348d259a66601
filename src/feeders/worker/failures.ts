import {
  Attempts,
  DEFAULT_OUTAGE_GRACE_MS,
  type Lane,
  type Result,
  type Slot,
  type Verdict,
} from '../../core/index.ts';
import { messageOf } from '../../support/errors.ts';
import type { HeldJob } from './held-job.ts';
import type { Returns } from './returns.ts';
import type { SafeSource } from './safe-source.ts';

/** After this many refusals in a row, the fault may be this replica's own. */
export const mayBeSick = ({ outage }: Lane): boolean => (outage?.refusals ?? 0) >= 5;

/** Says what becomes of a job whose run has ended: it is reported, unless an outage excuses it. */
export class Failures<Job, Value> {
  /** Excused jobs that wait here, with no slot. */
  readonly resting: Attempts<HeldJob<Job, Value>>;
  /** Set once the worker closes: jobs then rest no more. */
  isClosing = false;
  readonly #queue: SafeSource<Job, Value>;
  readonly #lane: Lane;
  readonly #returns: Returns<Job, Value>;

  constructor(queue: SafeSource<Job, Value>, returns: Returns<Job, Value>, rerun: (held: HeldJob<Job, Value>) => void) {
    this.#queue = queue;
    this.#lane = queue.lane;
    this.#returns = returns;
    this.resting = new Attempts(queue.lane.clock, (held) => {
      // By now the queue may have a better place for it, such as another replica.
      if (this.#mayRerun(held, held.result!)) rerun(held);
      else void this.#sendBack(held, held.result!, 0);
    });
  }

  judge(held: HeldJob<Job, Value>, result: Result<Value>, verdict: Verdict, slot: Slot, now: number): void {
    const delayMs = this.#excuse(held, verdict, now);
    if (!slot.running || (delayMs === undefined && !this.#hasRetries(held))) return this.#send(held, result, delayMs);
    // It has timed out. Whoever got the job next would run it beside this handler.
    slot.whenStopped(() => held.isGone || this.#send(held, result, delayMs));
  }

  /** It has had its run, so if the queue will not take it back, that run counts. */
  handBack(held: HeldJob<Job, Value>, result: Result<Value>): void {
    this.#returns.handBack(held, () => this.#returns.report(held, result));
  }

  /** The delay for a failure that is an outage's doing. Unless the user asks for more, only a lane that adapts has any. */
  #excuse(held: HeldJob<Job, Value>, { outcome, retryAfterMs = 0 }: Verdict, now: number): number | undefined {
    const { outage, mode, random } = this.#lane;
    const asked = this.#queue.settings.outageGraceMs;
    const graceMs = asked ?? (mode === 'enforce' ? DEFAULT_OUTAGE_GRACE_MS : 0);
    if (outcome === 'ignore' || graceMs === 0 || !outage?.excuses(graceMs, now)) return undefined;
    if (asked === undefined && !this.#hasRetries(held)) return undefined;
    return Math.max(retryAfterMs, outage.delayMs(random));
  }

  #send(held: HeldJob<Job, Value>, result: Result<Value>, delayMs: number | undefined): void {
    if (delayMs === undefined) return this.#returns.report(held, result);
    if (!this.#mayRerun(held, result)) return void this.#sendBack(held, result, delayMs);
    if (this.isClosing) return this.handBack(held, result);
    const { slot } = held;
    const now = this.#lane.clock.now();
    held.slot = undefined;
    this.resting.add(held, now + delayMs, now);
    this.#warn('wait here to run again', result);
    slot?.release();
  }

  async #sendBack(held: HeldJob<Job, Value>, result: Result<Value>, delayMs: number): Promise<void> {
    if (!this.#queue.source.postpone) return this.#returns.report(held, result);
    if (await this.#returns.postpone(held, result, delayMs)) this.#warn('go back to the queue', result);
  }

  #hasRetries({ job, result }: HeldJob<Job, Value>): boolean {
    const { source } = this.#queue;
    return !source.hasRetries || this.#queue.ask('hasRetries', () => source.hasRetries?.(job, result!)) === true;
  }

  #mayRerun({ job }: HeldJob<Job, Value>, result: Result<Value>): boolean {
    const { source } = this.#queue;
    return source.handBack !== undefined && this.#queue.ask('mayRerun', () => source.mayRerun?.(job, result)) === true;
  }

  #warn(remedy: string, result: Result<Value>): void {
    const cause = result.ok ? '' : ` The last error: ${messageOf(result.error)}`;
    const message = `Every job of "${this.#lane.name}" meets overload, so they ${remedy} with no attempt used.${cause}`;
    this.#lane.warn('FLYBALL_JOB_POSTPONED', message);
  }
}
