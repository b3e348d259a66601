import type { Gate, SharingLane } from '../../core/index.ts';
import type { HeldBy } from '../../laws/law.ts';

/** A lane that something else holds back asks for this much more than it has used, so that it can grow. */
const HEADROOM = 1.25;

/** How many slots a lane wants. */
export class SlotDemand {
  /** What Redis was last told. */
  told = 0;
  readonly #lane: SharingLane;
  readonly #gate: Gate;
  /** The most slots in use or asked for, since the last sync and in the interval before. */
  #peak = 0;
  #earlier = 0;

  constructor(lane: SharingLane, gate: Gate) {
    this.#lane = lane;
    this.#gate = gate;
  }

  /** The lane asks for one more slot. */
  note(): void {
    const { held, gates } = this.#lane;
    if (held >= this.#peak && !gates.isPaused) this.#peak = held + 1;
  }

  /** What it could use now, and what keeps it from that. `byGate` is what the shared gate's own refusal means. */
  measure(byGate: HeldBy, now: number): { wants: number; heldBy: HeldBy } {
    const { held, feeder, gates, bounds } = this.#lane;
    const backlog = held + feeder.waiting();
    const byLane = this.#lane.heldBy(now);
    const isOurs = gates.shut === undefined || gates.shut === this.#gate;
    const heldBy = backlog === held || !isOurs ? byLane : gates.shut ? byGate : 'limit';
    let most = bounds.usable;
    if (gates.isPaused) most = held;
    else if (heldBy === 'other') most = Math.min(most, Math.ceil(HEADROOM * Math.max(this.#peak, held + 1)));
    return { wants: Math.min(most, backlog), heldBy: heldBy === 'limit' && held >= most ? 'other' : heldBy };
  }

  /** Demand falls an interval late, so that a lull between two calls costs no share. */
  take(wants: number, least: number): number {
    const latest = Math.max(wants, this.#peak);
    this.told = Math.min(this.#lane.bounds.usable, Math.max(least, latest, this.#earlier));
    [this.#peak, this.#earlier] = [0, latest];
    return this.told;
  }
}
