// When a member syncs, and whether what it last heard can still be acted on.
//
//   asleep   it is woken                       -> joining
//   joining  Redis answers                     -> synced
//   any      Redis fails, or is silent for 1 s -> away, from where it keeps trying
//   any      it leaves                         -> asleep
import type { Clock } from '../../support/clock.ts';
import { inNoContext } from '../../support/no-context.ts';
import { Timer } from '../../support/timer.ts';
import { intervalOf, LEASE_MS, type Reply } from './protocol.ts';

const TIMEOUT_MS = 1000;
const RETRY_MS = 250;
/** A timer that is later than this shows that the process stood still, so that what it knows is old. */
const SLACK_MS = 500;
/** Urgent syncs come no closer than this part of an interval, which makes 40 a second at most. */
const URGENT_PART = 0.25;

export interface SyncOwner {
  /** Sends a request. */
  ask(now: number): Promise<Reply>;
  /** Each request is either replied to or lost. `isLate` means that the lease in the reply must not be used. */
  replied(reply: Reply, isLate: boolean, now: number): void;
  lost(): void;
  wentAway(cause: unknown, now: number): void;
}

export class SyncLoop {
  state: 'asleep' | 'joining' | 'synced' | 'away' = 'asleep';
  members = 0;
  /** Nothing may start after this, unless the loop has moved on. */
  freshUntil = -Infinity;
  /** The process stood still for longer than a lease, and has not renewed it. */
  hasLapsed = false;
  awaySince = Infinity;
  roundTripMs = 0;
  readonly #clock: Clock;
  readonly #owner: SyncOwner;
  /** One at a time, so that a client's offline queue does not grow. */
  #request: object | undefined = undefined;
  #sentAt = -Infinity;
  #awakeAt = 0;
  #dueAt = Infinity;
  #isUrgent = false;
  readonly #timer: Timer;

  constructor(clock: Clock, owner: SyncOwner) {
    this.#clock = clock;
    this.#owner = owner;
    this.#timer = new Timer(clock, () => this.#onTimer(), true);
  }

  get intervalMs(): number {
    return intervalOf(this.members);
  }

  get gapMs(): number {
    return URGENT_PART * this.intervalMs;
  }

  /** Syncs as soon as it may. */
  hurry(now: number): void {
    if (this.state === 'asleep') [this.state, this.#awakeAt] = ['joining', now];
    if (this.#request !== undefined) this.#isUrgent = true;
    else if (this.state !== 'away' && this.#dueAt > Math.max(now, this.#sentAt + this.gapMs)) this.syncIn(0, now);
  }

  /** For the owner's `replied`. The time counts from the last request. */
  syncIn(ms: number, now: number): void {
    this.#setTimer(Math.max(now, this.#sentAt + Math.max(this.gapMs, this.#isUrgent ? 0 : ms)), now);
  }

  leave(): void {
    this.#timer.clear();
    this.state = 'asleep';
    this.#request = undefined;
    [this.freshUntil, this.#dueAt, this.awaySince, this.hasLapsed] = [-Infinity, Infinity, Infinity, false];
  }

  #setTimer(at: number, now: number): void {
    this.#dueAt = at;
    inNoContext(() => this.#timer.set(at - now));
  }

  #noteAwake(now: number): void {
    if (now - this.#awakeAt > LEASE_MS - TIMEOUT_MS && this.members > 0) this.hasLapsed = true;
    this.#awakeAt = now;
  }

  #onTimer(): void {
    const now = this.#clock.now();
    const isOnTime = now - this.#dueAt < SLACK_MS;
    this.#noteAwake(now);
    if (this.#request === undefined) return this.#send(now);
    // The answer may have come while the process stood still.
    if (!isOnTime) return this.#setTimer(now + TIMEOUT_MS, now);
    // A client may drop a command without a word.
    if (now - this.#sentAt > LEASE_MS) this.#giveUp();
    this.#fail(new Error(`it gave no answer in ${TIMEOUT_MS} ms`), now);
  }

  #send(now: number): void {
    const request = (this.#request = {});
    this.#sentAt = now;
    this.#isUrgent = false;
    if (now <= this.freshUntil) this.freshUntil = now + TIMEOUT_MS + SLACK_MS;
    this.#setTimer(now + TIMEOUT_MS, now);
    void this.#exchange(request, now);
  }

  async #exchange(request: object, now: number): Promise<void> {
    let isAnswered = false;
    try {
      const reply = await this.#owner.ask(now);
      isAnswered = this.#request === request;
      if (isAnswered) this.#hear(reply);
    } catch (error) {
      if (!isAnswered && this.#request !== request) return;
      this.#giveUp();
      this.#fail(error, this.#clock.now());
    }
  }

  #giveUp(): void {
    this.#request = undefined;
    this.#owner.lost();
  }

  #hear(reply: Reply): void {
    const now = this.#clock.now();
    this.#noteAwake(now);
    this.#request = undefined;
    this.roundTripMs = now - this.#sentAt;
    const isLate = this.roundTripMs > LEASE_MS / 2;
    this.syncIn(0, now);
    if (!isLate && !reply.isLost) {
      [this.state, this.members, this.hasLapsed, this.awaySince] = ['synced', reply.members, false, Infinity];
      this.freshUntil = now + 2 * this.intervalMs + SLACK_MS;
    }
    this.#owner.replied(reply, isLate, now);
  }

  #fail(cause: unknown, now: number): void {
    this.#noteAwake(now);
    this.state = 'away';
    this.awaySince = Math.min(this.awaySince, now);
    this.freshUntil = this.hasLapsed ? -Infinity : now + RETRY_MS + SLACK_MS;
    this.#setTimer(now + RETRY_MS, now);
    this.#owner.wentAway(cause, now);
  }
}
