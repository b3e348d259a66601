import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  type CloseOptions,
  type CloseReport,
  Drain,
  handleOf,
  internalsOf,
  type Lane,
  type LaneHandle,
} from '../../core/index.ts';
import { Timer } from '../../support/timer.ts';
import { inBackground, within } from '../../support/within.ts';
import { CONTACT_MS } from './poll-schedule.ts';
import type { GroupedWorker, WorkerGroup } from './group.ts';
import { Jobs } from './jobs.ts';
import { SafeSource } from './safe-source.ts';
import { checkWorkerOptions, type WorkerOptions } from './options.ts';
import { Poller } from './poller.ts';
import { WorkerRegistry } from './registry.ts';
import type { Inbox } from './source.ts';

export type Worker = LaneHandle;

/** After a close that timed out, what is left has this long before the source's connections are freed. */
const GRACE_MS = 1000;

/** One source and handler, from the first poll to the end of the drain. */
class SourceWorker<Job, Value> implements GroupedWorker {
  readonly group: WorkerGroup;
  readonly #source: SafeSource<Job, Value>;
  readonly jobs: Jobs<Job, Value>;
  readonly poller: Poller<Job, Value>;
  readonly #stopSampling: (() => void) | undefined;
  readonly #drain: Drain;
  /** This also keeps the process alive while the worker is open. */
  readonly #beatTimer: Timer;
  #onEmpty: (() => void) | undefined = undefined;

  constructor(options: WorkerOptions<Job, Value>) {
    const settings = checkWorkerOptions(options);
    const { source } = options;
    const registry = WorkerRegistry.of(internalsOf(options.controller));
    const group = registry.groupFor(options);
    const { standby, backlogs } = registry.stateFor(source);
    const queue = new SafeSource(group.lane, settings);
    const onChange = (hasJobEnded = false): void => {
      if (hasJobEnded) this.poller.jobEnded();
      this.#drain.check();
      if (this.#isEmpty) this.#onEmpty?.();
    };
    this.group = group;
    this.#source = queue;
    this.jobs = new Jobs(queue, onChange);
    this.poller = new Poller({ queue, jobs: this.jobs, group, standby, onPollEnd: onChange });
    this.#drain = new Drain(group.lane.clock, {
      stop: () => this.#stop(),
      isDone: () => this.#isEmpty,
      abort: () => this.#abort(),
      release: () => this.#release(),
    });
    this.#beatTimer = new Timer(group.lane.clock, () => this.#beat());
    this.#beatTimer.set(settings.paused ? 0 : CONTACT_MS);
    group.join(this);
    this.#stopSampling = backlogs?.add({
      queue: (source.server?.backlogs && source.queue) ?? options.name ?? group.lane.name,
      sampled: (depth) => this.poller.sampled(depth),
      failed: (error) => queue.methodFailed('backlog', error),
    });
    const inbox: Inbox<Job> = {
      deliver: (jobs) => this.poller.acceptUnasked(jobs),
      pollIn: (ms) => this.poller.pollIn(ms),
      pollAfter: (ms) => this.poller.pollAfter(ms),
      lose: (jobs, cause) => this.jobs.lose(jobs, cause),
    };
    void queue.attempt('attachInbox', () => source.attachInbox?.(inbox));
    if (!settings.paused) this.resume();
  }

  get #isEmpty(): boolean {
    return this.jobs.size + this.poller.underWay === 0;
  }

  takeSlots(now: number): void {
    const { jobs } = this;
    jobs.startFrom(jobs.unstarted);
    if (jobs.unstarted.size > 0) return;
    // Only a fresh job can show that an outage is none.
    const wantsFresh = this.group.lane.outage !== undefined && this.poller.expectsJobs && !jobs.isFull;
    if (!wantsFresh) jobs.startFrom(jobs.reruns);
    if (wantsFresh || jobs.reruns.size === 0) this.poller.takeSlots(now);
  }

  pause(): void {
    if (this.#drain.hasBegun) return;
    this.jobs.pause();
    this.poller.stop('pause');
  }

  resume(): void {
    if (this.#drain.hasBegun) return;
    this.jobs.isPaused = false;
    this.poller.start();
  }

  close(options: CloseOptions): Promise<CloseReport> {
    return this.#drain.close(options);
  }

  #beat(): void {
    const { source, lane } = this.#source;
    const now = lane.clock.now();
    const leftMs = this.poller.answeredAt + CONTACT_MS - now;
    const due = leftMs < 1;
    this.#beatTimer.set(due ? CONTACT_MS : leftMs);
    lane.watch(now);
    if (!due || !source.heartbeat || this.#drain.hasBegun) return;
    void this.#source.attempt('heartbeat', () => source.heartbeat?.());
  }

  #stop(): void {
    this.#stopSampling?.();
    this.jobs.drain();
    this.poller.stop('close');
    this.group.lane.wake();
  }

  #abort(): CloseReport {
    const { running, waiting } = this.jobs.giveUp();
    // A handler that ran past its timeoutMs may have been reported, but is left all the same.
    const report = { running: Math.max(running, this.group.shared ? 0 : this.group.lane.inFlight), waiting };
    this.poller.abandon();
    this.group.leave(this);
    return report;
  }

  /** A program may exit as soon as `close` resolves, so what is on its way back to the queue gets a moment first. */
  async #release(): Promise<void> {
    const { source, lane } = this.#source;
    const isLeft = !this.#isEmpty;
    const freeConnections = async (): Promise<void> => {
      if (isLeft) await within(inBackground(lane.clock), GRACE_MS, new Promise<void>((end) => (this.#onEmpty = end)));
      await this.#source.attempt('afterClose', () => source.afterClose?.());
    };
    const freed = source.afterClose && freeConnections();
    // Handlers that heed the abort end within one turn of the event loop.
    const returned = isLeft && source.handBack && nextTurn().then(() => Promise.all(this.jobs.returns.handingBack));
    // Whatever `cutOff` would end must have had its moment too.
    const needed = Promise.all([returned, source.cutOff && freed]);
    await this.#drain.waitFor(Promise.all([needed, freed]), needed);
    void this.#source.attempt('cutOff', () => source.cutOff?.());
    this.#beatTimer.clear();
  }
}

/** Starts at once, and keeps the process alive until it is closed. */
export function createWorker<Job, Value = unknown>(options: WorkerOptions<Job, Value>): Worker {
  return openWorker(options).worker;
}

/** For an adapter whose source must follow the lane's limit. */
export function openWorker<Job, Value>(options: WorkerOptions<Job, Value>): { worker: Worker; lane: Lane } {
  const worker = new SourceWorker(options);
  return { worker: handleOf(worker.group.lane, worker), lane: worker.group.lane };
}
