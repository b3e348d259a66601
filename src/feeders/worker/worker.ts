import {
  checkCloseOptions,
  type CloseOptions,
  type CloseReport,
  hubOf,
  type Lane,
  type LaneChanges,
  type LaneSnapshot,
  type LearnedState,
} from '../../core/index.ts';
import { inBackground, within } from '../../support/within.ts';
import { CONTACT_MS } from './demand.ts';
import type { Backlogs, DepthListener } from './backlogs.ts';
import type { Member, WorkerGroup } from './group.ts';
import { Jobs } from './jobs.ts';
import { Link } from './link.ts';
import { checkWorkerOptions, type WorkerOptions } from './options.ts';
import { Poller } from './poller.ts';
import { WorkerRegistry } from './registry.ts';
import type { Inbox } from './source.ts';

/** Its methods need no `this`, so they can be passed around. */
export interface Worker {
  snapshot(this: void): LaneSnapshot;
  /** Plain JSON, for the `learned` option of a later run. */
  learned(this: void): LearnedState;
  /** Stops claiming jobs. Those already claimed finish, and heartbeats go on. */
  pause(this: void): void;
  resume(this: void): void;
  /** Changes its lane's limits, rate or quotas. It throws on a value that creation would refuse, and then changes nothing. */
  update(this: void, changes: LaneChanges): void;
  /** Stops polling and waits for the jobs claimed, by default for as long as they take. */
  close(this: void, options?: CloseOptions): Promise<CloseReport>;
}

/** After a close that timed out, aborted jobs and last results have this long to reach the queue. */
const GRACE_MS = 1000;

/** One source and handler, from the first poll to the end of the drain. */
class QueueWorker<Job, Value> implements Member, DepthListener {
  readonly queue: string;
  readonly group: WorkerGroup;
  readonly #link: Link<Job, Value>;
  readonly #jobs: Jobs<Job, Value>;
  readonly #poller: Poller<Job, Value>;
  readonly #backlogs: Backlogs | undefined;
  #closing: Promise<CloseReport> | undefined = undefined;
  #endDrain: (() => void) | undefined = undefined;
  #timedOut: (() => void) | undefined = undefined;
  #cancelBeat: () => void;

  constructor(options: WorkerOptions<Job, Value>) {
    const settings = checkWorkerOptions(options);
    const { source } = options;
    const registry = WorkerRegistry.of(hubOf(options.controller));
    const group = registry.groupFor(options);
    const { standby, backlogs } = registry.stateFor(source);
    const link = new Link(source, group.lane, settings);
    const onChange = (): void => this.#checkDrained();
    this.queue = (source.server?.backlogs && source.queue) ?? options.name ?? group.lane.name;
    this.group = group;
    this.#link = link;
    this.#jobs = new Jobs(link, options, { jobEnded: () => this.#poller.jobEnded(), jobGone: onChange });
    this.#poller = new Poller({ link, jobs: this.#jobs, group, standby, onPollEnd: onChange });
    this.#backlogs = backlogs;
    this.#cancelBeat = group.lane.clock.after(settings.paused ? 0 : CONTACT_MS, () => this.#beat());
    group.join(this);
    backlogs?.add(this);
    const inbox: Inbox<Job> = {
      deliver: (jobs) => this.#poller.acceptUnasked(jobs),
      pollIn: (ms) => this.#poller.pollIn(ms),
      lose: (jobs, cause) => this.#jobs.lose(jobs, cause),
    };
    link.tell('attachInbox', () => source.attachInbox?.(inbox));
    if (!settings.paused) this.resume();
  }

  waiting(): number {
    return this.#jobs.unstarted + this.#poller.waiting;
  }

  isUnansweredSince(time: number): boolean {
    return this.#poller.answeredAt <= time && (this.#poller.hasPollDueBy(time) || this.#jobs.hasReportFrom(time));
  }

  hasUnstarted(): boolean {
    return this.#jobs.unstarted > 0;
  }

  wantsSlot(now: number): boolean {
    return this.#poller.wantsSlot(now);
  }

  takeSlots(now: number): void {
    this.#jobs.startUnstarted();
    if (this.#jobs.unstarted === 0) this.#poller.takeSlots(now);
  }

  sampled(depth: number): void {
    this.#poller.sampled(depth);
  }

  sampleFailed(error: unknown): void {
    this.#link.methodFailed('backlog', error);
  }

  pause(): void {
    if (this.#closing === undefined) this.#poller.stop('pause');
  }

  resume(): void {
    if (this.#closing === undefined) this.#poller.start();
  }

  close({ timeoutMs }: CloseOptions): Promise<CloseReport> {
    if (this.#closing === undefined) {
      this.#closing = this.#drain();
      this.#backlogs?.delete(this);
      this.#jobs.drain();
      this.#poller.stop('close');
      this.group.lane.wake();
      this.#checkDrained();
    }
    // A later close may have less patience than the first.
    void within(this.group.lane.clock, timeoutMs, this.#closing).then((inTime) => inTime || this.#timedOut?.());
    return this.#closing;
  }

  /** This is also the timer that keeps the process alive while the worker is open. */
  #beat(): void {
    const { source, lane } = this.#link;
    const now = lane.clock.now();
    const leftMs = this.#poller.answeredAt + CONTACT_MS - now;
    const due = leftMs < 1;
    this.#cancelBeat = lane.clock.after(due ? CONTACT_MS : leftMs, () => this.#beat());
    lane.watch(now);
    if (due && source.heartbeat && !this.#closing) void this.#link.attempt('heartbeat', () => source.heartbeat?.());
  }

  #checkDrained(): void {
    if (this.#jobs.size === 0 && this.#poller.underWay === 0) this.#endDrain?.();
  }

  #drained(): Promise<void> {
    return new Promise((resolve) => (this.#endDrain = resolve));
  }

  async #drain(): Promise<CloseReport> {
    const timedOut = new Promise<void>((resolve) => (this.#timedOut = resolve));
    await Promise.race([this.#drained(), timedOut]);
    const { running, waiting } = this.#jobs.giveUp();
    // A handler that ran past its timeoutMs has been reported, but is left all the same.
    const report = { running: Math.max(running, this.group.shared ? 0 : this.group.lane.inFlight), waiting };
    this.#poller.abandon();
    this.group.leave(this);
    await this.#closeSource(timedOut);
    this.#cancelBeat();
    return report;
  }

  /** A program may exit as soon as `close` resolves, so what is on its way back to the queue gets a moment first. */
  async #closeSource(timedOut: Promise<void>): Promise<void> {
    const link = this.#link;
    const { source, lane } = link;
    const isLeft = this.#jobs.size + this.#poller.underWay > 0;
    const freeConnections = async (): Promise<void> => {
      if (isLeft) await within(inBackground(lane.clock), GRACE_MS, this.#drained());
      await link.attempt('afterClose', () => source.afterClose?.());
    };
    const freed = source.afterClose ? freeConnections() : Promise.resolve();
    const returned = isLeft && source.handBack ? this.#jobs.handedBack() : undefined;
    // Whatever `cutOff` would end must have had its moment too.
    const needed = Promise.all([returned, source.cutOff && freed]);
    await Promise.race([Promise.all([needed, freed]), timedOut]);
    await within(lane.clock, GRACE_MS, needed);
    link.tell('cutOff', () => source.cutOff?.());
  }
}

/** Starts at once, and keeps the process alive until it is closed. */
export function createWorker<Job, Value = unknown>(options: WorkerOptions<Job, Value>): Worker {
  return openWorker(options).worker;
}

/** For an adapter whose source must follow the lane's limit. */
export function openWorker<Job, Value>(options: WorkerOptions<Job, Value>): { worker: Worker; lane: Lane } {
  const worker = new QueueWorker(options);
  const handle: Worker = {
    snapshot: () => worker.group.lane.snapshot(),
    learned: () => worker.group.lane.memory.learned(),
    update: (changes) => worker.group.lane.update(changes),
    pause: () => worker.pause(),
    resume: () => worker.resume(),
    async close(closeOptions = {}) {
      checkCloseOptions(closeOptions);
      return worker.close(closeOptions);
    },
  };
  return { worker: handle, lane: worker.group.lane };
}
