import {
  fitTogether,
  hasQuotas,
  type Lane,
  priceOf,
  reserveFor,
  type Result,
  type Slot,
  type Verdict,
} from '../../core/index.ts';
import { LinkedList } from '../../support/linked-list.ts';
import { Flight, type FlightOwner } from './flight.ts';
import type { StreamSettings } from './options.ts';
import type { BufferEntry, Partition } from './partition.ts';
import { hasFailed, Retries } from './retries.ts';
import type { Scheduler } from './scheduler.ts';

/** Gives the scheduler's records to the handler as slots allow, and takes the results back. */
export class RecordRunner implements FlightOwner {
  /** Lifts a contracted target. */
  draining = false;
  /** Records with the handler. */
  running = 0;
  readonly #lane: Lane;
  readonly #settings: StreamSettings;
  readonly #scheduler: Scheduler;
  readonly retries: Retries;
  readonly #onProgress: () => void;
  readonly #flights = new LinkedList<Flight>();
  #holding = false;
  #refused = false;

  /** `onProgress` is called whenever work has ended, one way or another. */
  constructor(lane: Lane, settings: StreamSettings, scheduler: Scheduler, onProgress: () => void) {
    this.#lane = lane;
    this.#settings = settings;
    this.#scheduler = scheduler;
    this.retries = new Retries(lane, settings, scheduler, () => this.#progressed());
    this.#onProgress = onProgress;
  }

  /** Records with the handler or the dead-letter hook. */
  get busy(): number {
    return this.running + this.retries.inHook.size;
  }

  isBusyWith(partitions: ReadonlySet<Partition>): boolean {
    const matches = ({ owner }: BufferEntry): boolean => partitions.has(owner);
    for (let flight = this.#flights.first; flight !== undefined; flight = flight.next) {
      if (flight.entries.some(matches)) return true;
    }
    return [...this.retries.inHook].some(matches);
  }

  /** Starts all that can start. */
  pump(now: number = this.#lane.clock.now()): void {
    if (this.#holding) return;
    this.#holding = true;
    const lane = this.#lane;
    for (let time = now; this.#scheduler.hasReady && this.#hasShortfall(); ) {
      const slot = this.#reserve(this.#scheduler.next!, time);
      if (slot === undefined) break;
      this.#launch(slot, time);
      // The handler's first part has just run, and may have taken long.
      if (lane.held < lane.limit) time = lane.clock.now();
    }
    this.#holding = false;
    if (this.#refused && !this.#scheduler.hasReady) {
      this.#refused = false;
      lane.withdraw();
    }
  }

  /** Aborts the work of partitions that are gone, and frees its slots. A batch that holds others' records runs on. */
  abandon(reason: unknown): void {
    const isGone = ({ owner }: BufferEntry): boolean => owner.state === 'gone';
    for (const entry of this.retries.inHook) {
      if (isGone(entry)) this.retries.inHook.delete(entry);
    }
    const flights = this.#flights.toArray().filter(({ entries }) => entries.every(isGone));
    for (const flight of flights) this.#land(flight);
    for (const slot of flights.flatMap(({ slots }) => slots)) slot.abandon(reason);
    this.#progressed();
  }

  answered(flight: Flight, result: Result, verdict: Verdict, now: number): void {
    if (!hasFailed(result, verdict)) {
      this.#land(flight);
      this.#scheduler.finish(flight.entries);
      this.#release(flight.slots, now);
      return this.#onProgress();
    }
    const isExcused = verdict.outcome === 'overload' && this.#lane.outage?.excuses(this.#settings.outageGraceMs, now);
    const counts = !isExcused && flight.entries.length === 1;
    // A handler that timed out may still be at work, and its key must not run twice at once.
    const fail = (): void => {
      if (!this.#flights.has(flight)) return;
      this.#land(flight);
      for (const entry of flight.entries) entry.suspect ||= verdict.outcome !== 'throttled';
      for (const entry of this.#scheduler.fail(flight.entries)) this.retries.failed(entry, result, verdict, counts);
      this.#release(flight.slots, this.#lane.clock.now());
      this.#onProgress();
    };
    flight.work?.then(fail, fail);
  }

  #progressed(): void {
    this.pump();
    this.#onProgress();
  }

  /** Any shortfall gets a whole batch, so the records in flight pass the limit by less than one batch. */
  #hasShortfall(): boolean {
    const lane = this.#lane;
    if (this.#settings.batchSize === 1) return true;
    return this.running < (this.draining && lane.mode === 'enforce' ? lane.settings.max : lane.limit);
  }

  #reserve(entry: BufferEntry, now: number): Slot | undefined {
    entry.price ??= priceOf(this.#lane, this.#settings, entry.record);
    const slot = reserveFor(this.#lane, entry.price, now, this.draining);
    // It fails alone.
    if (entry.price.refusal) entry.suspect = true;
    this.#refused = slot === undefined;
    return slot;
  }

  #launch(first: Slot, now: number): void {
    const slots = [first];
    const { max, rate, pool } = this.#lane.settings;
    // A batch is rounded up with records that hold no slot, but never past a bound that the user declared.
    const mayRoundUp = rate === Infinity && !hasQuotas(this.#lane) && pool === undefined;
    let room = max - this.running;
    let refused = false;
    const costs = [this.#scheduler.next?.price?.cost ?? {}];
    const entries = this.#scheduler.take((entry) => {
      if (--room <= 0) return false;
      const { cost, refusal } = (entry.price ??= priceOf(this.#lane, this.#settings, entry.record));
      if (cost) costs.push(cost);
      if (refusal || (cost && !fitTogether(this.#lane, costs, now))) return false;
      const slot = refused ? undefined : this.#reserve(entry, now);
      if (slot === undefined) refused = true;
      else slots.push(slot);
      return !refused || (mayRoundUp && !cost?.memoryBytes);
    });
    const flight = new Flight(entries, slots, this);
    this.#flights.push(flight);
    this.running += entries.length;
    flight.start(this.#settings.handle, now);
  }

  #land(flight: Flight): void {
    this.#flights.remove(flight);
    this.running -= flight.entries.length;
  }

  /** Only the last release starts new work, so that the next batch finds all these slots free. */
  #release(slots: readonly Slot[], now: number): void {
    this.#holding = true;
    for (let index = 1; index < slots.length; index++) slots[index]?.release(now);
    this.#holding = false;
    slots[0]?.release(now);
  }
}
