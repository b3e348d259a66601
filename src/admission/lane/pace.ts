import type { Advice } from '../../control/law.ts';
import { Pacer } from '../../control/pacer.ts';
import type { Clock } from '../../resources/clock.ts';
import type { Verdict } from '../outcomes/classify.ts';
import type { Explanation } from '../events.ts';

/** A lane's pacer, with the three things that set it (declared rate, law, Retry-After) and the timer that ends a wait. */
export class Pace extends Pacer {
  /** False while nothing spaces starts, so that the common path skips the pacer. */
  active: boolean;
  readonly #declared: number;
  readonly #clock: Clock;
  readonly #wake: () => void;
  #advised = Infinity;
  #hold: Explanation | undefined = undefined;
  #cancel: (() => void) | undefined = undefined;

  constructor(declared: number, clock: Clock, wake: () => void) {
    super();
    this.#declared = declared;
    this.#clock = clock;
    this.#wake = wake;
    this.active = declared < Infinity;
    this.setRate(declared);
  }

  follow({ perSecond = Infinity }: Advice): void {
    if (perSecond === this.#advised) return;
    this.#advised = perSecond;
    this.active = true;
    this.setRate(Math.min(this.#declared, perSecond));
    // The wait under way was computed from the old rate.
    if (this.#cancel === undefined) return;
    this.stopWaiting();
    this.wait(this.#clock.now());
  }

  honour({ outcome, retryAfterMs = 0 }: Verdict, now: number): void {
    this.active = true;
    this.holdUntil(now + retryAfterMs);
    this.#hold = {
      boundBy: outcome === 'throttled' ? 'quota' : 'outage',
      reason: `The downstream asked for a pause of ${Math.round(retryAfterMs)} ms with Retry-After.`,
      evidence: { retryAfterMs },
    };
  }

  explainHold(now: number): Explanation | undefined {
    return this.isHeld(now) ? this.#hold : undefined;
  }

  /** True if the user's rate, and nothing learned, is what spaces starts. */
  isDeclared(now: number): boolean {
    return this.#declared <= this.#advised && this.#declared < Infinity && !this.isHeld(now);
  }

  /** Wakes the lane when the next start is due. Work waits on this timer, so it keeps the process alive. */
  wait(now: number): void {
    this.#cancel ??= this.#clock.after(Math.max(0, this.dueAt - now), () => {
      this.#cancel = undefined;
      this.#wake();
    });
  }

  stopWaiting(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }
}
