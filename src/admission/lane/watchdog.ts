import type { Notice } from '../events.ts';

/** Neither warning comes sooner than this, nor sooner than ten ordinary tasks would take. */
const STALL_MS = 30_000;
const WEDGED_MS = 60_000;
const SERVICE_TIMES = 10;

export interface Vitals {
  readonly now: number;
  readonly serviceMs: number;
  /** When the oldest running handler started. */
  readonly oldestStartedAt: number | undefined;
  /** Callers in this process who wait for a slot that another task holds. */
  readonly blockedCallers: number;
  readonly onPool: boolean;
}

/** Notices a handler that never ends and a lane that makes no progress, and says so once for each episode. */
export class Watchdog {
  /** When a task last started or ended, or callers began to wait. */
  progressAt: number;
  readonly #lane: string;
  readonly #warn: (warning: Notice) => void;
  #wedgedSince: number | undefined = undefined;
  #stalledSince: number | undefined = undefined;

  constructor(lane: string, now: number, warn: (warning: Notice) => void) {
    this.#lane = lane;
    this.#warn = warn;
    this.progressAt = now;
  }

  isOverdue(now: number): boolean {
    return now - this.progressAt >= STALL_MS && this.#stalledSince !== this.progressAt;
  }

  /** `certain` says that nothing is left that could end the wait. */
  check({ now, serviceMs, oldestStartedAt, blockedCallers, onPool }: Vitals, certain = false): void {
    const lane = this.#lane;
    const usualMs = SERVICE_TIMES * serviceMs;
    const quietMs = now - this.progressAt;
    if (blockedCallers > 0 && (certain || quietMs >= Math.max(STALL_MS, usualMs))) {
      if (this.#stalledSince === this.progressAt) return;
      this.#stalledSince = this.progressAt;
      const cause = onPool ? 'for its own pool budget, which can deadlock' : 'on its own lane, which can deadlock';
      this.#warn({
        code: 'FLYBALL_STALLED',
        lane,
        message: `Lane "${lane}" has finished nothing for ${Math.round(quietMs / 1000)} s while ${blockedCallers} wait. Either its tasks hang, or a running task waits ${cause}. Make inner calls directly, or through a limiter that shares nothing with the outer one.`,
        evidence: { quietMs, waiting: blockedCallers },
      });
      return;
    }
    if (oldestStartedAt === undefined || oldestStartedAt === this.#wedgedSince) return;
    const ageMs = now - oldestStartedAt;
    if (ageMs < Math.max(WEDGED_MS, usualMs)) return;
    this.#wedgedSince = oldestStartedAt;
    this.#warn({
      code: 'FLYBALL_WEDGED',
      lane,
      message: `A handler of "${lane}" has run for ${Math.round(ageMs / 1000)} s and still holds its slot. If it hangs, set timeoutMs and pass task.signal to what it waits on.`,
      evidence: { ageMs, serviceMs },
    });
  }
}
