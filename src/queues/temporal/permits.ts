import {
  type Feeder,
  hasQuotas,
  type ControllerInternals,
  type Lane,
  type LaneOptions,
  mayUseSlot,
  type Price,
  reserveFor,
  type Slot,
} from '../../core/index.ts';
import { Timer } from '../../support/timer.ts';

/** A permit that brings no activity within this long shows that the task queue is empty. */
const IDLE_MS = 500;
/** The most that is assumed to wait in a queue whose permits are all used at once. */
const UNKNOWN_DEPTH = 100;

/** The SDK's right to poll for one activity and run it. */
export interface Permit {
  /** Its slot, until an activity takes that or the permit idles. */
  slot: Slot | undefined;
  isIdle: boolean;
  isUsed: boolean;
  readonly idling: Timer;
}

type Start = (slot: Slot | undefined) => void;

/**
 * Gives a lane's slots to the SDK as permits, and on to the activities that those bring. The SDK never says which
 * permit an activity came by, so an activity takes the slot of any permit that is due one.
 */
export class Permits implements Feeder {
  readonly fetches = true;
  readonly lane: Lane;
  readonly close: Feeder['close'];
  readonly #onChange: () => void;
  /** Permits that are out, and whose activity has not started. */
  readonly #unclaimed = new Set<Permit>();
  /** Permits whose activity has not been reported to the server. */
  readonly #used = new Set<Permit>();
  /** The SDK's reservations: one for each of its pollers at most. */
  readonly #asking = new Set<(permit: Permit) => void>();
  /** Activities that cannot start yet: as few. Each has no slot, or one that a shared limit does not let it use. */
  readonly #arrived = new Map<Start, { readonly held: Slot | undefined; readonly price: Price }>();
  #idle = 0;
  /** Permits in a row that were used before they idled. */
  #run = 0;
  #stopped = false;
  #closed = false;

  /** `onChange` follows when a permit or a slot is released, or a permit has idled. */
  constructor(internals: ControllerInternals, options: LaneOptions, close: Feeder['close'], onChange: () => void) {
    this.close = close;
    this.#onChange = onChange;
    this.lane = internals.openLane('activities', options, this);
  }

  /** Activities that have arrived and are not yet reported. */
  get busy(): number {
    return Math.max(this.#used.size, this.lane.inFlight + this.#arrived.size);
  }

  get unstarted(): number {
    return this.#arrived.size;
  }

  /** True while a poll may still be about to bring an activity from a backlog. */
  get expectsMore(): boolean {
    return this.#unclaimed.size > this.#idle;
  }

  waiting(): number {
    const isBacklogged = this.#asking.size > 0 && this.#idle === 0 && !this.#stopped;
    return this.#arrived.size + (isBacklogged ? Math.min(this.#run, UNKNOWN_DEPTH) : 0);
  }

  wake(now: number): void {
    this.#onChange();
    for (const [start, { held, price }] of this.#arrived) {
      if (held !== undefined && !mayUseSlot(this.lane, now)) continue;
      // Its timeouts are running, so it does not wait for the law's limit.
      const slot = held ?? reserveFor(this.lane, price, now, true);
      // Cheap activities would take each bit of a quota that a costly one waits for.
      if (slot === undefined && price.cost) break;
      if (slot === undefined) continue;
      this.#arrived.delete(start);
      start(slot);
    }
    if (this.#arrived.size > 0) return;
    for (const grant of this.#asking) {
      const permit = this.#issue(now);
      if (permit === undefined) return;
      this.#asking.delete(grant);
      grant(permit);
    }
  }

  reserve(signal: AbortSignal): Promise<Permit> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => {
        this.#asking.delete(grant);
        if (this.#asking.size + this.#arrived.size === 0) this.lane.withdraw();
        reject(signal.reason);
      };
      const grant = (permit: Permit): void => {
        signal.removeEventListener('abort', abort);
        resolve(permit);
      };
      signal.addEventListener('abort', abort, { once: true });
      this.#asking.add(grant);
      this.lane.wake();
    });
  }

  tryReserve(): Permit | null {
    const permit = this.#arrived.size === 0 ? this.#issue(this.lane.clock.now()) : undefined;
    if (permit === undefined && this.#asking.size + this.#arrived.size === 0) this.lane.withdraw();
    return permit ?? null;
  }

  markUsed(permit: Permit): void {
    if (this.#closed) return;
    permit.idling.clear();
    permit.isUsed = true;
    this.#run++;
    this.#used.add(permit);
  }

  release(permit: Permit): void {
    this.#used.delete(permit);
    this.#take(permit)?.release();
    this.lane.wake();
  }

  /** Calls `start` with a slot for an activity that has arrived, or with none once closed. False if it has to wait. */
  admit(start: Start, price: Price): boolean {
    const unclaimed = [...this.#unclaimed];
    const permit = unclaimed.find(({ isUsed }) => isUsed) ?? unclaimed[0];
    const slot = permit && this.#take(permit);
    // That slot was reserved before the cost was known.
    const held = price.cost ? undefined : slot;
    if (this.#closed || (held !== undefined && mayUseSlot(this.lane, this.lane.clock.now()))) start(held);
    else this.#arrived.set(start, { held, price });
    if (held !== slot) slot?.release();
    if (this.#arrived.has(start)) this.lane.wake();
    return !this.#arrived.has(start);
  }

  /** False if the activity has started. */
  withdraw(start: Start): boolean {
    const arrival = this.#arrived.get(start);
    this.#arrived.delete(start);
    arrival?.held?.release();
    return arrival !== undefined;
  }

  /** Grants no more, or does again. Permits that are out cannot be recalled. */
  setStopped(isStopped: boolean): void {
    this.#stopped = isStopped;
    this.lane.wake();
  }

  /** Frees every slot that no running activity holds. The SDK forgets a permit that crosses its shutdown. */
  reclaim(): void {
    this.#stopped = true;
    this.#closed = true;
    for (const permit of this.#unclaimed) this.#take(permit)?.release();
    for (const [start, { held }] of this.#arrived) {
      this.#arrived.delete(start);
      start(held);
    }
    this.#used.clear();
    this.lane.close();
  }

  #issue(now: number): Permit | undefined {
    const { lane } = this;
    const unslotted = this.#yieldsSlots() ? this.#idle : 0;
    const slot = this.#stopped || lane.held + unslotted >= lane.limit ? undefined : lane.reserve(now);
    if (slot === undefined) return undefined;
    const idling = new Timer(lane.clock, () => this.#idled(permit), true);
    const permit: Permit = { slot, isIdle: false, isUsed: false, idling };
    idling.set(IDLE_MS);
    this.#unclaimed.add(permit);
    return permit;
  }

  /** Idle polls must not keep what other lanes share. A quota is kept, since an activity could wait long to regain it. */
  #yieldsSlots(): boolean {
    const { mode, settings } = this.lane;
    return (mode === 'enforce' || (settings.pool ?? settings.shared) !== undefined) && !hasQuotas(this.lane);
  }

  #idled(permit: Permit): void {
    const { slot } = permit;
    permit.isIdle = true;
    this.#idle++;
    this.#run = 0;
    if (this.#yieldsSlots()) {
      permit.slot = undefined;
      slot?.release();
    }
    this.#onChange();
  }

  #take(permit: Permit): Slot | undefined {
    if (!this.#unclaimed.delete(permit)) return undefined;
    permit.idling.clear();
    if (permit.isIdle) this.#idle--;
    return permit.slot;
  }
}
