import type { AnsweredCall, FullVerdict, SharingLane } from '../../core/index.ts';
import type { Advice, HeldBy, LawFactory } from '../../laws/law.ts';
import { messageOf } from '../../support/errors.ts';
import { CallLog } from './call-log.ts';
import { type FleetAdvice, Leader } from './leader.ts';
import type { SyncLoop } from './sync-loop.ts';
import type { Reply } from './protocol.ts';

/** A fleet with no cap of its own is bounded by its lanes' `maxConcurrency` long before this. */
const MOST = 100_000;
/** Fewer overloads in a row than this may be a background that has nothing to do with load. */
const OVERLOADS_IN_A_ROW = 3;

/** An `enforce` member's side of the fleet's learned limit: it reports its calls, follows the advice, and may lead. */
export class FleetLaw {
  advice: FleetAdvice;
  /** Slots that were refused, and stay empty until the next sync: the law hears too late to keep them from spinning. */
  resting = 0;
  readonly #lane: SharingLane;
  readonly #loop: SyncLoop;
  readonly #log: CallLog;
  #leader: Leader | undefined = undefined;
  #leaderCap = 0;
  #heardAt = 0;
  /** The advice as it last came from Redis. */
  #heard: string | undefined = undefined;
  #overloads = 0;
  /** For the lane. */
  #own: Advice = { limit: 1, reason: 'It has no share of the shared limit yet.' };

  constructor(lane: SharingLane, loop: SyncLoop) {
    this.#lane = lane;
    this.#loop = loop;
    this.#log = new CallLog(lane.clock.now());
    this.advice = { limit: lane.settings.concurrency, reason: 'The fleet has learned nothing yet.' };
  }

  /** The lane's start, and what it remembers, count only for a fleet that knows nothing. */
  readonly follower: LawFactory = ({ start, learned }) => {
    if (this.#heard === undefined) this.advice = { ...this.advice, limit: start, learned };
    let told: Advice | undefined;
    return {
      first: this.#heard === undefined ? undefined : this.#own,
      record: () => undefined,
      pulse: () => (told === this.#own || this.#loop.state === 'asleep' ? undefined : (told = this.#own)),
      learned: () => this.advice.learned,
    };
  };

  get hasNews(): boolean {
    return this.#leader?.hasNews === true;
  }

  started(now: number): void {
    // The lane counts the task only after its gates have heard.
    this.#log.started(this.#lane.starts + 1, this.#lane.inFlight + 1, now);
  }

  answered(call: AnsweredCall, verdict: FullVerdict, now: number): void {
    const { retryAfterMs = 0, unrelatedToLoad } = verdict;
    const outcome = unrelatedToLoad ? 'ignore' : verdict.outcome;
    this.#log.ended(call, this.#lane.inFlight - 1, outcome, retryAfterMs, now);
    if (outcome === 'success') this.#overloads = 0;
    if (outcome === 'throttled' || (outcome === 'overload' && ++this.#overloads >= OVERLOADS_IN_A_ROW)) this.resting++;
  }

  takeCalls(id: string, wants: number, heldBy: HeldBy, now: number): string {
    const { members, intervalMs } = this.#loop;
    return this.#log.take({ id, wants, heldBy, inFlight: this.#lane.inFlight }, members, intervalMs, now);
  }

  /** The limit to tell Redis, and the advice if it is ours to give. */
  takeNews(): { limit: number; advice?: string } {
    const leader = this.#leader;
    return leader?.hasNews ? { limit: leader.advice.limit, advice: leader.takeNews() } : { limit: this.advice.limit };
  }

  /** A request was lost, or Redis's state. */
  repeatNews(): void {
    if (this.#leader) this.#leader.hasNews = true;
  }

  hear(reply: Reply): void {
    const { now, cap, advice, heardUntil, batches = [] } = reply;
    if (advice !== undefined && advice !== this.#heard) this.advice = JSON.parse((this.#heard = advice)) as FleetAdvice;
    // A law is told its range only when it is made, and its time must not run backward, as Redis's may after a failover.
    if (heardUntil === undefined || cap !== this.#leaderCap || now < this.#heardAt) this.resign();
    this.#heardAt = now;
    if (heardUntil === undefined) return;
    const { intervalMs, gapMs, roundTripMs } = this.#loop;
    const reachesAt = now + gapMs + intervalMs + 2 * roundTripMs;
    this.#leader ??= this.#lead(cap, reachesAt);
    this.#leader.hear(batches, heardUntil, reachesAt);
  }

  resign(): void {
    this.#leader = undefined;
  }

  /** Gives the lane its share, and its `part` of the fleet's pace. */
  steer(share: number, part: number, now: number): void {
    const { limit, settled = limit, perSecond, boundBy, reason } = this.advice;
    const before = this.#own;
    const pace = perSecond && perSecond * part;
    this.resting = 0;
    if (before.limit !== share || before.perSecond !== pace || before.reason !== reason) {
      const evidence = { ...this.advice.evidence, share, sharedLimit: limit };
      // A share follows demand all the time, which is no news.
      const fair = Math.ceil(settled / Math.max(1, this.#loop.members));
      this.#own = { limit: share, settled: fair, perSecond: pace, boundBy, reason, evidence };
    }
    if (this.#lane.law?.pulse(now)) this.#lane.follow();
  }

  #lead(cap: number, reachesAt: number): Leader {
    const lane = this.#lane;
    const { limit, settled = limit, learned } = this.advice;
    const max = Math.min(MOST, cap);
    const min = Math.min(max, lane.settings.min);
    const onFault = (error: unknown): void => lane.reportFault('law', messageOf(error));
    const start = Math.min(max, Math.max(min, settled));
    this.#leaderCap = cap;
    return new Leader({ create: lane.settings.law, start, min, max, learned, random: lane.random, onFault }, reachesAt);
  }
}
