import { messageOf } from '../../support/errors.ts';
import { Timer } from '../../support/timer.ts';
import type { Lane, Slot } from '../../core/index.ts';
import { PollSchedule } from './poll-schedule.ts';
import { mayBeSick } from './failures.ts';
import { FirstPolls } from './first-polls.ts';
import type { WorkerGroup } from './group.ts';
import type { Idler, Standby } from './standby.ts';
import type { Jobs } from './jobs.ts';
import type { SafeSource } from './safe-source.ts';
import { request } from './request.ts';

/** A first poll that takes longer than this gives up its slot and its turn. */
const FIRST_POLL_MS = 1000;
/** Time for a postponed job to fall due, and for another replica to poll for it. */
const MAKE_WAY_MS = 3000;

interface Poll {
  /**
   * - `batch` expects jobs;
   * - `refill` replaces jobs that have ended in a queue that holds others back, and says nothing of its depth;
   * - `standby` and `glance` are an idle queue's long and short poll, on slots that budgets set aside for those;
   * - `slotless` is an idle queue's short poll when none of those is free. It gives up an ordinary slot as it leaves;
   * - `first` is the same but keeps the slot, as `FirstPolls` explains.
   */
  kind: 'batch' | 'refill' | 'standby' | 'glance' | 'slotless' | 'first';
  slots: Slot[];
  count: number;
  /** How many of those replace jobs that have ended. */
  replaces: number;
  readonly waitMs: number;
  sentAt: number;
  cancel?: () => void;
}

export interface PollerParts<Job, Value> {
  readonly queue: SafeSource<Job, Value>;
  readonly jobs: Jobs<Job, Value>;
  readonly group: WorkerGroup;
  readonly standby: Standby;
  readonly onPollEnd: () => void;
}

/** Reserves slots, and then asks the queue for that many jobs. */
export class Poller<Job, Value> implements Idler {
  /** When a poll was last answered. */
  answeredAt = -Infinity;
  readonly #parts: PollerParts<Job, Value>;
  readonly #lane: Lane;
  readonly #schedule: PollSchedule;
  readonly #firstPolls: FirstPolls | undefined;
  readonly #polls = new Set<Poll>();
  /** Sent once the present microtasks have run, so that slots freed together make one poll. */
  #forming: Poll | undefined = undefined;
  #asked = 0;
  #refills = 0;
  /** Slots to poll with whatever the demand: one for each job that has ended, if the source holds jobs back. */
  #owed = 0;
  /** The queue's depth as last reported, and when a poll last came back empty though that was over the limit. */
  #depth = 0;
  #heldBackAt = -Infinity;
  /** True if the source has asked for a poll. */
  #prompted = false;
  readonly #promptTimer: Timer;
  readonly #dueTimer: Timer;
  /** Set while the source wants no poll. */
  readonly #quietTimer: Timer;
  #stopped = true;

  constructor(parts: PollerParts<Job, Value>) {
    this.#parts = parts;
    this.#lane = parts.queue.lane;
    const { pool } = this.#lane.settings;
    this.#firstPolls = pool && FirstPolls.of(pool.budget);
    const { pollIntervalMs, gatherMs } = parts.queue.settings;
    this.#schedule = new PollSchedule(pollIntervalMs, gatherMs, this.#lane.random);
    const prompt = (): void => {
      this.#prompted = true;
      this.#lane.wake();
    };
    this.#promptTimer = new Timer(this.#lane.clock, prompt, true);
    this.#dueTimer = new Timer(this.#lane.clock, () => this.pollNow(), true);
    this.#quietTimer = new Timer(this.#lane.clock, () => this.pollNow(), true);
  }

  get deliveredAt(): number {
    return this.#schedule.deliveredAt;
  }

  get underWay(): number {
    return this.#polls.size;
  }

  get waiting(): number {
    return this.#stopped || this.#quietTimer.isSet ? 0 : this.#schedule.waiting;
  }

  get expectsJobs(): boolean {
    return !this.#stopped && this.#schedule.backlogged;
  }

  /** True if a poll has been due since `time`, and none has been answered. */
  cannotPollSince(time: number): boolean {
    return this.answeredAt <= time && [...this.#polls].some(({ sentAt, waitMs }) => sentAt + waitMs <= time);
  }

  start(): void {
    this.#stopped = false;
    this.pollNow();
  }

  stop(reason: 'pause' | 'close'): void {
    const { queue, standby, group } = this.#parts;
    this.#stopped = true;
    this.#dueTimer.clear();
    this.#promptTimer.clear();
    if (reason === 'close') this.#quietTimer.clear();
    this.#owed = 0;
    standby.forget(this);
    this.#firstPolls?.leave(this);
    group.review(this.#lane.clock.now());
    if (queue.source.stopWaiting) void queue.attempt('stopWaiting', () => queue.source.stopWaiting?.(reason));
  }

  /** Frees the slots of the polls under way, which can no longer be waited for. */
  abandon(): void {
    for (const poll of this.#polls) this.#free(poll, poll.slots);
  }

  pollNow(): void {
    this.#schedule.dueAt = -Infinity;
    this.#lane.wake();
  }

  pollIn(ms: number): void {
    if (!this.#stopped) this.#promptTimer.set(ms > 0 ? ms : 0);
  }

  pollAfter(ms: number): void {
    this.#quietTimer.set(ms > 0 ? ms : 0);
  }

  jobEnded(): void {
    if (this.#parts.queue.source.holdsBack && !this.#stopped && !this.#schedule.failing) this.#owed++;
  }

  acceptUnasked(batch: readonly Job[]): void {
    if (!Array.isArray(batch)) return;
    this.#parts.jobs.accept(batch, []);
    this.#lane.wake();
  }

  sampled(depth: number): void {
    const now = this.#lane.clock.now();
    const watched = [...this.#polls].some(({ kind }) => kind === 'standby');
    this.#depth = depth;
    this.#schedule.sampled(depth, watched, now);
    if (this.wantsSlot(now)) this.#lane.wake(now);
  }

  wantsSlot(now: number): boolean {
    const { group, jobs } = this.#parts;
    if (this.#stopped || this.#quietTimer.isSet || group.limitIsSpokenFor || jobs.isFull) return false;
    return ((this.#prompted || this.#owed > 0) && this.#mayAdd(true)) || this.#isDue(now);
  }

  takeSlots(now: number): void {
    const { queue } = this.#parts;
    if (!this.wantsSlot(now)) return;
    if (this.#schedule.expected === 0 && this.#owed === 0 && !this.#prompted) return this.#pollIdle(now);
    do {
      const slot = this.#lane.reserve(now);
      if (slot === undefined) return;
      const kind = this.#prompted || this.#isDue(now) ? 'batch' : 'refill';
      if (this.#forming?.kind !== kind) this.#forming = this.#open(kind, queue.settings.pollWaitMs);
      this.#add(this.#forming, slot);
      if (this.#owed > 0) {
        this.#owed--;
        this.#forming.replaces++;
      }
      if (this.#forming.count === queue.source.maxBatch) this.#forming = undefined;
      this.#prompted = false;
    } while (this.wantsSlot(now));
  }

  /** True if the demand calls for one more slot. */
  #isDue(now: number): boolean {
    const schedule = this.#schedule;
    if (now < schedule.dueAt) return false;
    return this.#polls.size === this.#refills || (this.#mayAdd(schedule.backlogged) && this.#asked < schedule.expected);
  }

  #mayAdd(inNewPoll: boolean): boolean {
    const { pollers } = this.#parts.queue.settings;
    return this.#forming !== undefined || (inNewPoll && this.#polls.size < pollers);
  }

  #pollIdle(now: number): void {
    const { group, queue, standby } = this.#parts;
    const lane = this.#lane;
    const { standbyWaitMs } = queue.settings;
    // A long poll must not sit on a slot that another worker of the lane could use.
    const inTheWay = group.shared && (group.waiting() > 0 || lane.held + 1 >= lane.limit);
    const wanted = standbyWaitMs > 0 && !inTheWay;
    const spare = lane.reserveStandby(now);
    if (spare !== undefined && wanted && standby.hasRoom) {
      standby.enter(this);
      return this.#add(this.#open('standby', standbyWaitMs), spare);
    }
    if (wanted) standby.refused(this);
    const waitMs = wanted && queue.source.alwaysWaits ? standbyWaitMs : 0;
    if (spare !== undefined) return this.#add(this.#open('glance', waitMs), spare);
    const turns = this.answeredAt === -Infinity ? this.#firstPolls : undefined;
    const slot = turns?.isFreeFor(this) === false ? undefined : lane.reserve(now);
    if (slot === undefined) return;
    turns?.enter(this);
    this.#add(this.#open(turns ? 'first' : 'slotless', waitMs), slot);
  }

  #open(kind: Poll['kind'], waitMs: number): Poll {
    const poll: Poll = { kind, slots: [], count: 0, replaces: 0, waitMs, sentAt: Infinity };
    this.#polls.add(poll);
    if (kind === 'refill') this.#refills++;
    void Promise.resolve().then(() => this.#send(poll));
    return poll;
  }

  #add(poll: Poll, slot: Slot): void {
    poll.count = poll.slots.push(slot);
    this.#asked++;
  }

  async #send(poll: Poll): Promise<void> {
    if (this.#forming === poll) this.#forming = undefined;
    if (this.#stopped) return this.#end(poll, poll.slots);
    const { queue, jobs, group } = this.#parts;
    const { clock, name } = this.#lane;
    const { count, waitMs } = poll;
    poll.sentAt = clock.now();
    const slotless = poll.kind === 'slotless';
    if (poll.kind === 'first') poll.cancel = clock.after(FIRST_POLL_MS, () => this.#free(poll, poll.slots), true);
    let batch: readonly Job[];
    try {
      const send = (): Promise<readonly Job[]> => queue.source.poll({ count, waitMs });
      const answer = request(clock, waitMs + queue.settings.requestTimeoutMs, send, (late) => this.acceptUnasked(late));
      if (slotless) {
        group.slotlessPolls++;
        this.#free(poll, poll.slots);
      }
      batch = await answer;
      if (!Array.isArray(batch)) throw new TypeError(`poll must return an array of jobs, not ${typeof batch}`);
    } catch (error) {
      if (slotless) group.slotlessPolls--;
      group.counts.failed++;
      group.lastPollFailed = true;
      this.#schedule.failed(poll, clock.now());
      this.#lane.warn('FLYBALL_POLL_FAILED', `A poll of "${name}" failed and will be tried again: ${messageOf(error)}`);
      return this.#end(poll, poll.slots);
    }
    if (slotless) group.slotlessPolls--;
    const now = clock.now();
    this.answeredAt = now;
    group.lastPollFailed = false;
    if (batch.length > 0) group.counts.delivered++;
    else group.counts.empty++;
    if (batch.length > count) {
      const message = `A poll of "${name}" for ${count} brought ${batch.length} jobs. The surplus runs next or is handed back.`;
      this.#lane.warn('FLYBALL_SURPLUS', message);
    }
    const mayHaveWaited = waitMs > 0 && this.#depth <= this.#lane.limit;
    if (batch.length === count && this.#schedule.backlogged) group.timePoll(now - poll.sentAt, mayHaveWaited);
    if (batch.length === 0 && this.#depth > this.#lane.limit) this.#heldBackAt = now;
    if (this.#showsDepth(poll, batch.length)) this.#schedule.polled(poll, batch.length, now);
    if (batch.length < count) this.#makeWay();
    this.#end(poll, jobs.accept(batch, poll.slots.splice(0)));
  }

  /** With no fresh job left, a sick replica would only take its postponed ones again, ahead of a healthy replica. */
  #makeWay(): void {
    const { returns } = this.#parts.jobs;
    if (returns.hasPostponed && mayBeSick(this.#lane)) this.pollAfter(MAKE_WAY_MS);
    returns.hasPostponed = false;
  }

  /** A queue at its cap fills a poll that only replaces jobs. That must not undo what an empty one has shown meanwhile. */
  #showsDepth({ kind, count, replaces, sentAt }: Poll, brought: number): boolean {
    const onlyReplaced = replaces === count && brought === count;
    return kind !== 'refill' && !(onlyReplaced && sentAt <= this.#heldBackAt && !this.#schedule.backlogged);
  }

  #free(poll: Poll, slots: readonly Slot[]): void {
    poll.slots = [];
    poll.cancel?.();
    for (const slot of slots) slot.release();
    if (poll.kind === 'first') this.#firstPolls?.leave(this);
  }

  #end(poll: Poll, unused: readonly Slot[]): void {
    const { group, standby, onPollEnd } = this.#parts;
    const { clock } = this.#lane;
    this.#free(poll, unused);
    if (poll.kind === 'standby') standby.leave(this);
    this.#polls.delete(poll);
    if (poll.kind === 'refill') this.#refills--;
    this.#asked -= poll.count;
    const now = clock.now();
    const waitMs = this.#schedule.dueAt - now;
    if (waitMs > 0 && !this.#stopped) this.#dueTimer.set(waitMs);
    else this.#dueTimer.clear();
    group.review(now);
    onPollEnd();
  }
}
