import { messageOf } from '../support/errors.ts';
import type { Lane } from '../admission/lane/lane.ts';
import type { Slot } from '../admission/lane/slot.ts';
import { Demand } from '../control/demand.ts';
import type { WorkerGroup } from './group.ts';
import type { Idler, ProbeGate, Standby } from './standby.ts';
import type { Jobs } from './jobs.ts';
import type { Link } from './link.ts';
import { request } from './request.ts';
import type { WorkerRegistry } from './registry.ts';

/** A probe that takes longer than this gives up its slot; the job that it may still bring then finds another. */
const PROBE_MS = 1000;

interface Poll {
  /** `batch` expects jobs; the others are an idle queue's. A `probe` has an ordinary slot, through the gate. */
  kind: 'batch' | 'standby' | 'glance' | 'probe';
  slots: Slot[];
  count: number;
  readonly waitMs: number;
  sentAt: number;
}

export interface PollerParts<Job, Value> {
  readonly link: Link<Job, Value>;
  readonly jobs: Jobs<Job, Value>;
  readonly group: WorkerGroup;
  readonly registry: WorkerRegistry;
  readonly standby: Standby;
  readonly onPollEnd: () => void;
}

/** Reserves slots, and then asks the queue for that many jobs. */
export class Poller<Job, Value> implements Idler {
  /** When a poll was last answered. */
  answeredAt = -Infinity;
  readonly #parts: PollerParts<Job, Value>;
  readonly #lane: Lane;
  readonly #demand: Demand;
  readonly #probes: ProbeGate;
  readonly #polls = new Set<Poll>();
  /** Sent once the present microtasks have run, so that slots freed together make one poll. */
  #forming: Poll | undefined = undefined;
  #asked = 0;
  #stopped = true;
  #cancelTimer: (() => void) | undefined = undefined;

  constructor(parts: PollerParts<Job, Value>) {
    this.#parts = parts;
    this.#lane = parts.link.lane;
    this.#probes = parts.registry.gateFor(this.#lane);
    const { pollIntervalMs, gatherMs } = parts.link.settings;
    this.#demand = new Demand(pollIntervalMs, gatherMs, this.#lane.random);
  }

  get deliveredAt(): number {
    return this.#demand.deliveredAt;
  }

  get underWay(): number {
    return this.#polls.size;
  }

  get waiting(): number {
    return this.#stopped ? 0 : this.#demand.waiting;
  }

  start(): void {
    this.#stopped = false;
    this.pollNow();
  }

  stop(reason: 'pause' | 'close'): void {
    const { link, standby, group } = this.#parts;
    this.#stopped = true;
    this.#cancelTimer?.();
    this.#probes.forget(this);
    standby.forget(this);
    group.review(this.#lane.clock.now());
    if (link.source.stopWaiting) void link.attempt('stopWaiting', () => link.source.stopWaiting?.(reason));
  }

  /** Frees the slots of the polls under way, which can no longer be waited for. */
  abandon(): void {
    for (const poll of this.#polls) this.#free(poll, poll.slots);
  }

  pollNow(): void {
    this.#demand.dueAt = -Infinity;
    this.#lane.wake();
  }

  sampled(depth: number): void {
    const now = this.#lane.clock.now();
    const [first] = this.#polls;
    this.#demand.sampled(depth, first?.kind === 'standby', now);
    if (this.wantsSlot(now)) this.#lane.wake(now);
  }

  wantsSlot(now: number): boolean {
    const demand = this.#demand;
    if (this.#stopped || now < demand.dueAt) return false;
    if (this.#polls.size === 0) return true;
    const mayAdd = demand.backlogged && this.#polls.size < this.#parts.link.settings.pollers;
    return (mayAdd || this.#forming !== undefined) && this.#asked < demand.expected;
  }

  takeSlots(now: number): void {
    const { group, link } = this.#parts;
    if (!this.wantsSlot(now) || group.mustYield(now)) return;
    if (this.#demand.expected === 0) return this.#pollIdle(now);
    do {
      const slot = this.#lane.reserve(now);
      if (slot === undefined) return;
      const poll = this.#forming ?? this.#open('batch', link.settings.pollWaitMs);
      this.#add(poll, slot);
      this.#forming = poll.count === link.source.maxBatch ? undefined : poll;
    } while (this.wantsSlot(now));
  }

  #pollIdle(now: number): void {
    const { group, link, registry, standby } = this.#parts;
    const lane = this.#lane;
    const { standbyWaitMs } = link.settings;
    // A long poll must not sit on a slot that another worker of the lane could use.
    const inTheWay = group.shared && (group.waiting() > 0 || lane.held + 1 >= lane.limit);
    const wanted = standbyWaitMs > 0 && !inTheWay;
    const spare = lane.reserveStandby(now);
    if (spare !== undefined && wanted && standby.hasRoom) {
      standby.enter(this);
      return this.#add(this.#open('standby', standbyWaitMs), spare);
    }
    if (wanted) standby.refused(this);
    if (spare !== undefined) return this.#add(this.#open('glance', 0), spare);

    const { pool } = lane.settings;
    const poolTasks = pool ? pool.budget.size / pool.connectionsPerTask : Infinity;
    const processTasks = registry.hub.governor.budgetFor(lane.mode)?.size ?? Infinity;
    const slot = this.#probes.admits(this, Math.min(poolTasks, processTasks)) ? lane.reserve(now) : undefined;
    if (slot === undefined) return;
    this.#probes.enter();
    this.#add(this.#open('probe', 0), slot);
  }

  #open(kind: Poll['kind'], waitMs: number): Poll {
    const poll: Poll = { kind, slots: [], count: 0, waitMs, sentAt: 0 };
    this.#polls.add(poll);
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
    const { link, jobs, group } = this.#parts;
    const { clock, name } = this.#lane;
    const { count, waitMs } = poll;
    poll.sentAt = clock.now();
    const cancel = poll.kind === 'probe' ? clock.after(PROBE_MS, () => this.#free(poll, poll.slots), true) : undefined;
    let batch: readonly Job[];
    try {
      const send = (): Promise<readonly Job[]> => link.source.poll({ count, waitMs });
      batch = await request(clock, waitMs + link.settings.requestTimeoutMs, send, (late) => this.#acceptLate(late));
      if (!Array.isArray(batch)) throw new TypeError(`poll must return an array of jobs, not ${typeof batch}`);
    } catch (error) {
      group.counts.failed++;
      this.#demand.failed(clock.now());
      link.warn('FLYBALL_POLL_FAILED', `A poll of "${name}" failed and will be tried again: ${messageOf(error)}`);
      return this.#end(poll, poll.slots);
    } finally {
      cancel?.();
    }
    const now = clock.now();
    this.answeredAt = now;
    if (batch.length > 0) group.noteDelivery(now);
    else group.counts.empty++;
    if (batch.length > count) {
      const message = `A poll of "${name}" for ${count} brought ${batch.length} jobs. The surplus runs next or is handed back.`;
      link.warn('FLYBALL_SURPLUS', message);
    }
    this.#demand.polled(poll, batch.length, now);
    this.#end(poll, jobs.accept(batch, count, poll.slots.splice(0)));
  }

  #acceptLate(batch: readonly Job[]): void {
    if (!Array.isArray(batch)) return;
    this.#parts.jobs.accept(batch, 0, []);
    this.#lane.wake();
  }

  #free(poll: Poll, slots: readonly Slot[]): void {
    const probes = this.#probes;
    const probing = poll.kind === 'probe';
    poll.slots = [];
    if (probing) {
      poll.kind = 'glance';
      probes.leave();
    }
    for (const slot of slots) slot.release();
    if (probing) probes.serve();
  }

  #end(poll: Poll, unused: readonly Slot[]): void {
    const { group, standby, onPollEnd } = this.#parts;
    const { clock } = this.#lane;
    this.#free(poll, unused);
    if (poll.kind === 'standby') {
      standby.leave();
      standby.passOn(this);
    }
    this.#polls.delete(poll);
    this.#asked -= poll.count;
    const now = clock.now();
    const waitMs = this.#demand.dueAt - now;
    this.#cancelTimer?.();
    this.#cancelTimer = waitMs > 0 && !this.#stopped ? clock.after(waitMs, () => this.pollNow(), true) : undefined;
    group.review(now);
    onPollEnd();
  }
}
