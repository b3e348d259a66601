import {
  type Feeder,
  isStalled,
  type KeySnapshot,
  type Knowledge,
  knowledgeOf,
  Lane,
  type LaneHost,
  type LaneSettings,
  type Lesson,
  type Membership,
  type Outage,
} from '../../core/index.ts';
import type { LawFactory, Learned } from '../../laws/law.ts';
import { Dispatcher, type DispatcherHost } from '../limiter/dispatcher.ts';
import type { CallPolicy } from '../limiter/options.ts';
import type { SavedGuard } from '../limiter/outage-guard.ts';
import { type KeyLine, type Parent, TotalGate } from './total-gate.ts';

/** All that is kept of a key that has been idle for a while. */
export interface SavedKey extends Knowledge {
  /** For a key that only an earlier run has used. It is handed on as it came, or it would fade twice. */
  lesson?: Lesson | undefined;
  /** Reported quotas count calls by their serial numbers. */
  readonly starts: number;
  /** The slots that it may hold while they are scarce. */
  readonly earned?: number;
  readonly outage: Outage | undefined;
  readonly guard: SavedGuard | undefined;
}

/** What a keyed limiter lends each of its keys. */
export interface KeyOwner {
  readonly lane: Parent;
  readonly line: KeyLine;
  readonly keyHost: LaneHost;
  readonly keySettings: LaneSettings;
  readonly policy: CallPolicy;
  count(submittedAt: number, change: number): void;
  /** The key has no call and no slot. It may be said more than once. */
  rested(key: KeyLane): void;
}

/** One key at work: a lane and a dispatcher of its own, of which the controller knows nothing. */
export class KeyLane implements DispatcherHost, Membership {
  readonly key: string;
  readonly dispatcher: Dispatcher;
  readonly settings: LaneSettings;
  readonly #owner: KeyOwner;
  /** Calls that have not settled, or are being submitted. */
  #calls = 0;
  #learned: Learned | undefined;
  #total!: TotalGate;

  constructor(key: string, owner: KeyOwner, saved: SavedKey | undefined) {
    this.key = key;
    this.#owner = owner;
    this.#learned = saved?.learned;
    const { min, max, concurrency, shared } = owner.keySettings;
    const start = Math.min(max, Math.max(min, saved?.limit ?? concurrency));
    this.settings = {
      ...owner.keySettings,
      concurrency: start,
      law: this.#createLaw,
      shared: shared && { ...shared, name: `${shared.name} ${key}` },
    };
    this.dispatcher = new Dispatcher(owner.policy, this);
    if (saved === undefined) return;
    const { lane, outageGuard } = this.dispatcher;
    lane.starts = saved.starts;
    lane.outage = saved.outage;
    if (saved.earned) this.#total.earned = saved.earned;
    if (saved.gates) lane.gates.restore(saved.gates);
    if (saved.guard) outageGuard?.restore(saved.guard);
  }

  /** Greater for a key that an operator would rather hear of, and 0 for one that is well. */
  trouble(now: number): number {
    const { dispatcher } = this;
    const heldUp = dispatcher.waiting() + dispatcher.retrying();
    const rank = dispatcher.lane.outage ? 2 : Number(this.#stalledMs(now) !== undefined);
    return rank * 2 ** 32 + heldUp;
  }

  /** The key stays busy meanwhile, whatever else ends. */
  lend(use: (dispatcher: Dispatcher) => void): void {
    this.#calls++;
    try {
      use(this.dispatcher);
    } finally {
      this.#calls--;
      this.#restIfIdle();
    }
  }

  /** For a key that is idle. */
  save(): SavedKey {
    const { lane, outageGuard } = this.dispatcher;
    const outage = lane.outage?.shrink();
    const { usedAt, limit, learned, gates } = knowledgeOf(lane);
    const guard = outage && outageGuard?.save();
    return { usedAt, limit, learned, gates, starts: lane.starts, earned: this.#total.earned, outage, guard };
  }

  snapshot(): KeySnapshot {
    const { lane, outageGuard } = this.dispatcher;
    const now = lane.clock.now();
    const { limit, advice, inFlight, waiting, retrying, serviceMs, ...rest } = lane.snapshot();
    const { boundBy, reason, evidence } = outageGuard?.explain(now) ?? rest;
    const outageMs = lane.outage && now - lane.outage.since;
    const figures = { inFlight, waiting, retrying, serviceMs, outageMs, stalledMs: this.#stalledMs(now) };
    return { key: this.key, limit, boundBy, reason, evidence, advice, ...figures };
  }

  // Called by the dispatcher.

  openLane(feeder: Feeder): Lane {
    const { lane: parent, line, keyHost } = this.#owner;
    const lane = new Lane(`${parent.name} ${this.key}`, this, feeder, keyHost, parent);
    this.#total = new TotalGate(lane, parent, line, () => this.#restIfIdle());
    lane.gates.add(this.#total);
    return lane;
  }

  count(submittedAt: number, change: number): void {
    this.#calls += change;
    this.#owner.count(submittedAt, change);
    this.#restIfIdle();
  }

  // Called by the lane.

  /** The owner has checked the changes, and taken them up. */
  update(): LaneSettings {
    return { ...this.#owner.keySettings, law: this.#createLaw };
  }

  leave(): void {}

  /** Only the first law goes on from what was saved: a lane makes another in order to forget. */
  readonly #createLaw: LawFactory = (settings) => {
    const learned = this.#learned;
    this.#learned = undefined;
    return this.#owner.keySettings.law(learned === undefined ? settings : { ...settings, learned });
  };

  #stalledMs(now: number): number | undefined {
    const { lane } = this.dispatcher;
    const oldestMs = lane.oldestMs(now);
    return isStalled(lane.stats, oldestMs, now) ? oldestMs : undefined;
  }

  /** An idle key keeps no timer. */
  #restIfIdle(): void {
    const { lane, outageGuard } = this.dispatcher;
    if (this.#calls > 0 || lane.held > 0) return;
    this.#owner.rested(this);
    outageGuard?.review(0, false);
    lane.withdraw();
  }
}
