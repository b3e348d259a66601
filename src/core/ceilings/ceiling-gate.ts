import type { Explanation } from '../../laws/law.ts';
import { inNoContext } from '../../support/no-context.ts';
import { Timer } from '../../support/timer.ts';
import type { Gate, LaneView, Ticket } from '../gates/gate.ts';
import type { TaskTiming } from '../lane/task-timing.ts';
import type { CeilingSnapshot } from '../snapshot.ts';
import { Allowance } from './allowance.ts';
import { type Ceiling, isOnLatency, nameOf } from './options.ts';
import { LatencyReader, type ReadingListener, UsersReader } from './readers.ts';

interface CeilingOwner extends LaneView {
  readonly timing: TaskTiming;
  readonly settings: { readonly min: number; readonly concurrency: number };
}

const EVERY_MS = 1000;
/** Under a reading's ceiling, one task may run for as little as this part of the time. */
const LEAST_TASKS = 0.02;
/** A lag keeps all that one interval at full speed would add to it, so a lane works up from this many. */
const FIRST_TASKS = 2;
/** After so many readings over the ceiling with nothing more to give, and no fall, it cannot be met. */
const UNMET_READINGS = 10;

const rounded = (value: number): number => Number(value.toPrecision(3));

/** Keeps one reading under its ceiling. It bounds the lane's limit, and holds all starts while the reading is over. */
export class CeilingGate implements Gate, ReadingListener {
  readonly kind = 'time';
  readonly #lane: CeilingOwner;
  readonly #name: string;
  readonly #max: number;
  readonly #everyMs: number;
  readonly #allowance: Allowance;
  readonly #reader: UsersReader | LatencyReader;
  readonly #tick: Timer;
  #value: number | undefined = undefined;
  /** A lane's own latency can only be read from its calls, so that never holds them all. */
  #isHolding: boolean;
  /** The most slots out since the last reading; nothing while starts have been held all that time. */
  #used: number | undefined = undefined;
  #isAsked = false;
  #restsUntil = -Infinity;
  #futileReadings = 0;
  /** One task may pass the hold, since some readings fall only once work is done. */
  #hasPass = false;
  #isClosed = false;

  constructor(lane: CeilingOwner, ceiling: Ceiling) {
    this.#lane = lane;
    this.#name = nameOf(ceiling);
    this.#max = ceiling.max;
    this.#tick = new Timer(lane.clock, () => inNoContext(() => this.#read()), true);
    this.#isHolding = !isOnLatency(ceiling);
    if (isOnLatency(ceiling)) {
      [this.#everyMs, this.#allowance] = [EVERY_MS, new Allowance(lane.settings.min, Infinity)];
      lane.timing.watch((this.#reader = new LatencyReader(ceiling, this)));
    } else {
      [this.#everyMs, this.#allowance] = [ceiling.everyMs ?? EVERY_MS, new Allowance(LEAST_TASKS, FIRST_TASKS)];
      this.#reader = new UsersReader(ceiling, this);
    }
  }

  /** The most that the lane's limit may be. */
  get slots(): number {
    return Math.max(1, Math.floor(this.#allowance.tasks));
  }

  admits({ purpose }: Ticket, now: number): boolean {
    this.#isAsked = true;
    if (!this.#tick.isSet) inNoContext(() => this.#read());
    const waitMs = this.#isHolding && !this.#hasPass ? this.#everyMs : this.#restsUntil - now;
    if (waitMs > 0 && purpose !== 'standby') this.#lane.gates.wakeIn(waitMs, now);
    return waitMs <= 0;
  }

  take(): void {
    this.#hasPass = false;
    if (!this.#isHolding) this.#used = Math.max(this.#used ?? 0, this.#lane.held + 1);
  }

  giveBack(_ticket: Ticket, used: boolean, now: number): void {
    const { tasks } = this.#allowance;
    if (tasks < 1 && (used || !this.#lane.feeder.fetches))
      this.#restsUntil = now + this.#lane.stats.serviceMs * (1 / tasks - 1);
  }

  close(): void {
    this.#isClosed = true;
    this.#tick.clear();
    if (this.#reader instanceof LatencyReader) this.#lane.timing.unwatch(this.#reader);
  }

  explain(): Explanation {
    const [name, value, max] = [this.#name, this.#value, this.#max];
    const state = value === undefined ? 'has not been read yet' : `is at ${rounded(value)}, and must stay under ${max}`;
    const effect = this.#isHolding
      ? 'Nothing starts meanwhile.'
      : `That allows ${rounded(this.#allowance.tasks)} at once.`;
    return {
      boundBy: name,
      reason: `"${name}" ${state}. ${effect}`,
      evidence: { ...(value !== undefined && { value }), max },
    };
  }

  snapshot(): CeilingSnapshot {
    return { name: this.#name, value: this.#value, max: this.#max, isUnmet: this.#futileReadings >= UNMET_READINGS };
  }

  // Called by the reader.

  heard(value: number): void {
    if (this.#isClosed) return;
    const [lane, allowance, isOver] = [this.#lane, this.#allowance, value > this.#max];
    const isFutile = isOver && (this.#isHolding || allowance.isAtLeast) && !(value < 0.9 * (this.#value ?? 0));
    const before = allowance.tasks;
    allowance.hear(value / this.#max, this.#used);
    if (this.#reader instanceof UsersReader) this.#isHolding = allowance.mustHold;
    else if (allowance.tasks < before) this.#reader.forgetBefore(lane.clock.now());
    this.#value = value;
    this.#used = this.#isHolding ? undefined : lane.held;
    this.#futileReadings = isOver ? this.#futileReadings + Number(isFutile) : 0;
    if (isFutile && this.#futileReadings % UNMET_READINGS === 0) this.#warnOfUnmet(value);
    lane.refit(this.explain());
  }

  failed(fault: string): void {
    if (this.#isClosed) return;
    const lane = this.#lane;
    const allowance = this.#allowance;
    // With no reading ever, the user's number is all that there is to go by.
    allowance.tasks = this.#value === undefined ? lane.settings.concurrency : Math.min(allowance.tasks, lane.limit);
    this.#isHolding = false;
    const message = `The reading "${this.#name}" of "${lane.name}" ${fault}. The limit will not grow until it gives a number.`;
    lane.warn('FLYBALL_READING_FAILED', message);
    lane.refit(this.explain());
  }

  /** It stops once the lane is idle, and the next task starts it again. */
  #read(): void {
    if (this.#isClosed || (!this.#isAsked && this.#lane.held + this.#lane.feeder.waiting() === 0)) return;
    this.#isAsked = false;
    this.#tick.set(this.#everyMs);
    this.#reader.read();
  }

  #warnOfUnmet(value: number): void {
    const { name: lane, events, limit } = this.#lane;
    this.#hasPass = true;
    const state = this.#isHolding
      ? `with no task starting. One starts after every ${UNMET_READINGS} readings`
      : `at the lowest limit, ${limit}`;
    const message = `Lane "${lane}" cannot keep "${this.#name}" under ${this.#max}: it is at ${rounded(value)} ${state}. Look for another cause, or raise max.`;
    events.warnSparingly({ code: 'FLYBALL_CEILING_UNMET', lane, message, evidence: { value, max: this.#max } });
  }
}
