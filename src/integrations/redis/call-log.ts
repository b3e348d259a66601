import type { AnsweredCall } from '../../core/index.ts';
import type { HeldBy, Outcome } from '../../laws/law.ts';

/** `inFlight` is the member's, after the event. `weight` is how many calls this one stands for. */
export type Started = [ageMs: number, serial: number, inFlight: number, weight: number];
export type Ended = [
  ageMs: number,
  serial: number,
  inFlight: number,
  latencyMs: number,
  outcome: Outcome,
  retryAfterMs: number,
  size?: number,
];

/** What one member's calls did since its last sync, for the leader's law. */
export interface Batch {
  readonly id: string;
  readonly spanMs: number;
  /** The slots that it could use, and what held its next task back, at the end. */
  readonly wants: number;
  readonly heldBy: HeldBy;
  readonly inFlight: number;
  readonly events: readonly (Started | Ended)[];
}

/** The calls that a fleet reports in one interval, and the least that one member may. */
const CALLS = { fleet: 1000, least: 25 };

const rounded = (ms: number): number => Math.round(100 * ms) / 100;

/** Records a member's calls. At a high rate it takes one in so many. */
export class CallLog {
  #events: (Started | Ended)[] = [];
  /** Recorded calls that still run. */
  readonly #running = new Set<number>();
  #most = CALLS.fleet;
  #every = 1;
  #starts = 0;
  #passedOver = 0;
  #since: number;

  constructor(now: number) {
    this.#since = now;
  }

  started(serial: number, inFlight: number, now: number): void {
    this.#starts++;
    // The second test bounds a batch when the rate has jumped, or Redis is away.
    if (++this.#passedOver < this.#every || this.#events.length > 4 * this.#most) return;
    this.#events.push([now, serial, inFlight, this.#every]);
    this.#passedOver = 0;
    this.#running.add(serial);
    // A task that was abandoned never ends.
    if (this.#running.size > inFlight) this.#running.delete(this.#running.values().next().value!);
  }

  ended(call: AnsweredCall, inFlight: number, outcome: Outcome, retryAfterMs: number, now: number): void {
    if (!this.#running.delete(call.serial)) return;
    const event: Ended = [now, call.serial, inFlight, rounded(now - call.startedAt), outcome, retryAfterMs];
    if (call.size !== undefined) event.push(call.size);
    this.#events.push(event);
  }

  /** As JSON, or '' if there is nothing to tell. */
  take(load: Omit<Batch, 'spanMs' | 'events'>, members: number, intervalMs: number, now: number): string {
    const [events, spanMs] = [this.#events, now - this.#since];
    for (const event of events) event[0] = rounded(now - event[0]);
    this.#most = Math.max(CALLS.least, CALLS.fleet / Math.max(1, members));
    this.#every = Math.max(1, Math.round((this.#starts * intervalMs) / Math.max(intervalMs / 4, spanMs) / this.#most));
    [this.#events, this.#starts, this.#since] = [[], 0, now];
    if (events.length + load.wants === 0) return '';
    return JSON.stringify({ ...load, spanMs: rounded(spanMs), events } satisfies Batch);
  }
}
