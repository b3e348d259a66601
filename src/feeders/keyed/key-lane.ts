import {
  type Feeder,
  type Health,
  illnessOf,
  type KeySnapshot,
  Lane,
  type LaneHost,
  type LaneSettings,
  type Membership,
  overdueAfterMs,
} from '../../core/index.ts';
import type { HeapNode } from '../../support/heap.ts';
import type { Linked, LinkedList } from '../../support/linked-list.ts';
import type { AcceptedCalls } from '../limiter/accepted-calls.ts';
import { Dispatcher, type DispatcherHost } from '../limiter/dispatcher.ts';
import type { CallPolicy } from '../limiter/options.ts';
import { type Parent, TotalGate } from './total-gate.ts';

const RANKS: Partial<Record<Health, number>> = { stalled: 3, failing: 2, shedding: 1, slowing: 1 };
const OUTAGE_RANK = 4;

/** What a keyed limiter lends each of its keys. */
export interface KeyOwner {
  readonly lane: Parent;
  readonly keyHost: LaneHost;
  readonly keySettings: LaneSettings;
  readonly policy: CallPolicy;
  readonly accepted: AcceptedCalls;
  /** The key has no call and no slot. It may be said more than once. */
  rested(key: KeyLane): void;
}

/** The one record of a key, for as long as it is known: a lane and its dispatcher, of which the controller knows nothing. */
export class KeyLane implements DispatcherHost, Membership, Linked<KeyLane> {
  // These four are the table's.
  previous: KeyLane | undefined = undefined;
  next: KeyLane | undefined = undefined;
  list: LinkedList<KeyLane> | undefined = undefined;
  kept: HeapNode<KeyLane> | undefined = undefined;
  /** Calls that are being submitted. They keep the key busy, whatever else ends. */
  submitting = 0;
  readonly key: string;
  readonly dispatcher: Dispatcher;
  readonly #owner: KeyOwner;

  constructor(key: string, owner: KeyOwner) {
    this.key = key;
    this.#owner = owner;
    this.dispatcher = new Dispatcher(this, owner.policy, owner.accepted);
  }

  get lane(): Lane {
    return this.dispatcher.lane;
  }

  /** Greater for a key that an operator would rather hear of, and 0 for one that is well. */
  trouble(now: number): number {
    const { dispatcher, lane } = this;
    const { stats, limit, inFlight } = lane;
    const [waiting, retrying] = [dispatcher.waiting(), dispatcher.retrying()];
    const overdue = lane.runningSince(now - overdueAfterMs(stats));
    const load = { limit, inFlight, overdue, waiting, retrying, oldestSlotAgeMs: lane.oldestMs(now) };
    const rank = lane.outage ? OUTAGE_RANK : (RANKS[illnessOf(stats, load, now) ?? 'fine'] ?? 0);
    return rank * 2 ** 40 + waiting + retrying + (rank > 0 ? stats.finished - stats.outcomes.success : 0);
  }

  snapshot(): KeySnapshot {
    const { lane, outageGuard } = this.dispatcher;
    const now = lane.clock.now();
    const { limit, health, quotas, advice, inFlight, waiting, retrying, serviceMs, ...rest } = lane.snapshot();
    const { boundBy, reason, evidence } = outageGuard?.explain(now) ?? rest;
    const outageMs = lane.outage && now - lane.outage.since;
    const stalledMs = health === 'stalled' ? rest.oldestSlotAgeMs : undefined;
    const figures = { health, quotas, inFlight, waiting, retrying, serviceMs, outageMs, stalledMs };
    return { key: this.key, limit, boundBy, reason, evidence, advice, ...figures };
  }

  // Called by the dispatcher.

  openLane(feeder: Feeder): Lane {
    const { lane: parent, keyHost } = this.#owner;
    const lane = new Lane(`${parent.name} ${this.key}`, this, feeder, keyHost, parent);
    lane.gates.add(new TotalGate(lane, parent, this));
    return lane;
  }

  /** An idle key keeps no timer. */
  emptied(): void {
    const { lane, outageGuard, calls } = this.dispatcher;
    if (this.submitting + calls + lane.held > 0) return;
    this.#owner.rested(this);
    outageGuard?.review(0);
    lane.withdraw();
  }

  // Called by the lane.

  get settings(): LaneSettings {
    const { keySettings } = this.#owner;
    const { shared } = keySettings;
    return shared ? { ...keySettings, shared: { ...shared, name: `${shared.name} ${this.key}` } } : keySettings;
  }

  /** The owner has checked the changes, and taken them up. */
  update(): () => void {
    return () => {};
  }

  leave(): void {}
}
