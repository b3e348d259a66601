import { randomUUID } from 'node:crypto';
import type { Explanation, HeldBy, LawFactory } from '../../laws/law.ts';
import type { AnsweredCall, FullVerdict, SharedGate, SharedSnapshot, SharingLane, Ticket } from '../../core/index.ts';
import { Credit } from './credit.ts';
import { SlotDemand } from './slot-demand.ts';
import { FleetLaw } from './fleet-law.ts';
import { SyncLoop, type SyncOwner } from './sync-loop.ts';
import { type Reply, type Request, SILENT_MS, spell, type Terms, UNLIMITED } from './protocol.ts';
import {
  awayWarning,
  disagreementWarning,
  explainNoLease,
  explainPause,
  explainQuota,
  explainShare,
} from './messages.ts';

export type WhenUnreachable = 'keep' | 'hold' | 'split';

/** With no task for this long, a member syncs half as often; and after the longer time it leaves until the next task. */
const QUIET_MS = 2000;
const IDLE_MS = 30_000;
/** With this many slots for each member, a quiet one keeps a slot, so that its next task waits for nobody's to end. */
const PLENTY = 4;

/** While there are slots to spare, only a share that falls below this part of what it was is worth an early sync. */
const NOTABLE_PART = 0.75;

/** One lane's place in a fleet. Its tasks start on a leased share and on credit, so that none makes a round trip. */
export class Member implements SharedGate, SyncOwner {
  readonly kind = 'time';
  readonly #credit: Credit;
  readonly #lane: SharingLane;
  readonly #terms: string;
  readonly #holds: boolean;
  readonly #splits: boolean;
  readonly #send: (request: Request, calls: string) => Promise<Reply>;
  readonly #loop: SyncLoop;
  readonly #demand: SlotDemand;
  #fleetLaw: FleetLaw | undefined = undefined;
  #id: string | undefined = undefined;
  #serial = 0;
  #born = 0;
  #retells = false;
  /** The last reply that gave a lease. Nothing once it has left. */
  #reply: Reply | undefined = undefined;
  #cap: number;
  #share = 0;
  /** The slots that Redis takes it to hold. */
  #counted = 0;
  #pausedUntil = -Infinity;
  #isPauseTold = true;
  #askedAt = 0;
  #startedAt = -Infinity;
  #isClosed = false;

  constructor(
    lane: SharingLane,
    terms: Terms,
    whenUnreachable: WhenUnreachable,
    send: (request: Request, calls: string) => Promise<Reply>,
  ) {
    this.#lane = lane;
    this.#terms = spell(terms);
    this.#holds = whenUnreachable === 'hold';
    this.#splits = whenUnreachable === 'split';
    this.#send = send;
    this.#cap = terms.cap ?? UNLIMITED;
    this.#loop = new SyncLoop(lane.clock, this);
    this.#demand = new SlotDemand(lane, this);
    this.modeChanged();
    this.#credit = new Credit(lane);
    this.#credit.setQuotas(terms.quotas, lane.clock.now());
  }

  get law(): LawFactory {
    return this.#fleetLaw?.follower ?? this.#lane.settings.law;
  }

  get settled(): number {
    const advice = this.#fleetLaw?.advice;
    return advice?.settled ?? advice?.limit ?? this.#cap;
  }

  get #limit(): number {
    return Math.min(this.#cap, this.#fleetLaw?.advice.limit ?? UNLIMITED);
  }

  open(): void {
    this.#loop.hurry((this.#askedAt = this.#lane.clock.now()));
  }

  /** Tasks that outlast the close keep their slots until they end. */
  close(): void {
    this.#isClosed = true;
    this.rest();
  }

  rest(): void {
    if (this.#lane.held === 0) this.#leave(this.#lane.clock.now());
  }

  modeChanged(): void {
    this.#fleetLaw = this.#lane.mode === 'enforce' ? new FleetLaw(this.#lane, this.#loop) : undefined;
  }

  snapshot(): SharedSnapshot {
    const limit = this.#limit;
    const share = Math.min(this.#share, this.#lane.bounds.usable);
    const { members, state } = this.#loop;
    return { limit: limit < UNLIMITED ? limit : undefined, share, members, reachable: state !== 'away' };
  }

  // Called by the lane.

  mayStart(now: number): boolean {
    return this.#hasLease(now) && now >= this.#pausedUntil && this.#lane.inFlight < this.#share;
  }

  admits(ticket: Ticket, now: number): boolean {
    const [lane, loop] = [this.#lane, this.#loop];
    this.#askedAt = now;
    const isOpen = this.#hasLease(now) && now >= this.#pausedUntil;
    const hasSlot = isOpen && lane.held + (this.#fleetLaw?.resting ?? 0) < this.#share;
    // A long poll would sit on what another member waits for.
    if (ticket.purpose === 'standby')
      return hasSlot && !this.#reply?.isContended && !this.#reply?.isScarce && this.#credit.admits(ticket, now);
    this.#demand.note();
    if (hasSlot && this.#credit.admits(ticket, now)) return true;

    if (!hasSlot || lane.gates.isPaused) this.#credit.forgetNeed();
    if (lane.gates.isPaused) return false;
    const isNews = hasSlot ? !this.#credit.isRefused : isOpen ? this.#demand.told <= lane.held : now > loop.freshUntil;
    if (isNews) loop.hurry(now);
    // This keeps the process alive while work waits, which the syncs do not.
    lane.gates.wakeIn(now < this.#pausedUntil ? this.#pausedUntil - now : loop.intervalMs, now);
    return false;
  }

  started(_ticket: Ticket, now: number): void {
    this.#startedAt = now;
    this.#fleetLaw?.started(now);
  }

  answered(call: AnsweredCall, verdict: FullVerdict, now: number): void {
    this.#fleetLaw?.answered(call, verdict, now);
    const { retryAfterMs = 0 } = verdict;
    if (retryAfterMs === 0 || now + retryAfterMs <= this.#pausedUntil) return;
    [this.#pausedUntil, this.#isPauseTold] = [now + retryAfterMs, false];
    this.#loop.hurry(now);
  }

  giveBack(_ticket: Ticket, _used: boolean, now: number): void {
    const { held } = this.#lane;
    if (this.#isClosed && held === 0) this.#leave(now);
    else if (this.#isKeptFromOthers()) this.#loop.hurry(now);
  }

  withdraw(): void {
    this.#credit.forgetNeed();
  }

  heldBy(now: number): HeldBy {
    if (now < this.#pausedUntil) return 'pace';
    return this.#credit.shortOf === undefined ? 'limit' : 'other';
  }

  leastWaitMs(_ahead: number, now: number): number {
    return Math.max(0, this.#pausedUntil - now);
  }

  explain(now: number): Explanation {
    if (now < this.#pausedUntil) return explainPause(this.#pausedUntil - now);
    if (!this.#hasLease(now)) return explainNoLease(this.#loop.members);
    const { shortOf } = this.#credit;
    return shortOf === undefined ? this.explainShare() : explainQuota(shortOf.quotas, this.#loop.state !== 'away');
  }

  explainShare(): Explanation {
    const advice = this.#fleetLaw?.advice;
    return explainShare(this.snapshot(), advice && advice.limit < this.#cap ? advice : undefined);
  }

  // Called by the loop.

  replied(reply: Reply, isLate: boolean, now: number): void {
    const credit = this.#credit;
    this.#retells = reply.isLost === true;
    if (reply.isLost) return this.lost();
    this.#born = reply.born;
    credit.booked(reply);
    if (reply.pauseMs > 0)
      this.#pausedUntil = Math.max(this.#pausedUntil, now + reply.pauseMs - (isLate ? this.#loop.roundTripMs : 0));
    if (isLate) return;
    const peers = this.#reply?.members ?? 0;
    [this.#reply, this.#cap, this.#share] = [reply, reply.cap, reply.share];
    this.#counted = Math.max(this.#counted, reply.share);
    // Redis does not know yet how many there are.
    if (reply.isRegrouping) this.#reply = { ...reply, members: Math.max(peers, reply.members) };
    if (reply.isRegrouping && this.#splits && peers > 0) credit.split(peers, now);
    else {
      this.#credit.setQuotas(reply.quotas ?? [], now);
      credit.receive(reply);
    }
    if (reply.disagree) this.#lane.events.warnSparingly(disagreementWarning(this.#lane.name, this.#terms, reply));
    this.#fleetLaw?.hear(reply);
    this.#plan(reply, now);
    this.#steer(now);
  }

  lost(): void {
    this.#credit.lost();
    this.#fleetLaw?.repeatNews();
    this.#isPauseTold = false;
  }

  wentAway(cause: unknown, now: number): void {
    const lane = this.#lane;
    const loop = this.#loop;
    if (this.#isIdle(now) && this.#reply === undefined) return loop.leave();
    const waits = this.#holds || loop.hasLapsed;
    if (!waits) this.#share ||= lane.settings.min;
    // With no lease, it does not know how many there are, nor what they have used.
    if (!waits && this.#splits && this.#reply) this.#credit.split(this.#reply.members, now);
    lane.events.warnSparingly(awayWarning(lane.name, cause, waits ? 0 : this.snapshot().share, this.#credit.isNeeded));
    this.#steer(now);
  }

  ask(now: number, leaves = false): Promise<Reply> {
    const [lane, loop, id] = [this.#lane, this.#loop, (this.#id ??= randomUUID().slice(-12))];
    const { members, intervalMs, hasLapsed } = loop;
    if (hasLapsed) [this.#share, this.#reply] = [0, undefined];
    const { wants, heldBy } = this.#demand.measure(this.heldBy(now), now);
    const demand = this.#isClosed ? 0 : this.#demand.take(wants, this.#limit >= PLENTY * members ? 1 : 0);
    const ready = Math.min(lane.feeder.waiting(), Math.max(1, this.#share - lane.held));
    const retells = this.#retells;
    const request: Request = {
      id,
      serial: ++this.#serial,
      terms: this.#terms,
      born: this.#born,
      retells,
      peers: this.#reply?.members ?? 0,
      wasAway: now - loop.awaySince >= SILENT_MS,
      isAlone: this.#credit.isSplit && !leaves,
      enforces: this.#fleetLaw !== undefined,
      share: this.#share,
      held: (this.#counted = Math.max(this.#share, lane.held)),
      least: this.#holds ? 0 : lane.settings.min,
      demand,
      most: this.#isClosed ? 0 : lane.bounds.usable,
      ...(this.#fleetLaw?.takeNews() ?? { limit: 0 }),
      pauseMs: this.#isPauseTold ? 0 : Math.max(0, Math.ceil(this.#pausedUntil - now)),
      claims: this.#credit.claims({ members, intervalMs, ready, retells, leaves }, now),
      leaves,
    };
    this.#isPauseTold = true;
    return this.#send(request, this.#fleetLaw?.takeCalls(id, wants, heldBy, now) ?? '');
  }

  #hasLease(now: number): boolean {
    return now <= this.#loop.freshUntil && !(this.#holds && this.#loop.state === 'away');
  }

  #isIdle(now: number): boolean {
    const { held, feeder } = this.#lane;
    return held + feeder.waiting() === 0 && now - this.#askedAt >= IDLE_MS;
  }

  /** Redis counts slots as ours that we no longer use or may use, and others want them. */
  #isKeptFromOthers(): boolean {
    const part = Math.max(this.#share, this.#lane.held) / this.#counted;
    return part < (this.#reply?.isContended ? 1 : NOTABLE_PART);
  }

  #plan({ roomInMs = Infinity, batches }: Reply, now: number): void {
    const loop = this.#loop;
    if (this.#isIdle(now)) return this.#leave(now);
    const isQuiet =
      now - this.#startedAt >= QUIET_MS && this.#lane.held + this.#lane.feeder.waiting() === 0 && !batches;
    const isUrgent = this.#fleetLaw?.hasNews === true || this.#isKeptFromOthers();
    loop.syncIn(isUrgent ? 0 : Math.min((isQuiet ? 2 : 1) * loop.intervalMs, loop.roundTripMs + roomInMs), now);
  }

  #steer(now: number): void {
    this.#fleetLaw?.steer(this.#share, this.#reply?.part ?? 1, now);
    this.#credit.forgetNeed();
    this.#lane.wake();
  }

  #leave(now: number): void {
    if (this.#loop.state === 'asleep') return;
    this.#credit.forgetNeed();
    // At once, so that it is ahead of whatever closes the client. If it fails, the lease runs out by itself.
    this.ask(now, true).catch(() => {});
    this.#loop.leave();
    this.#fleetLaw?.resign();
    // A request of the old membership may still be on its way.
    [this.#id, this.#reply, this.#share] = [undefined, undefined, 0];
  }
}
