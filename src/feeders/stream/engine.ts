import {
  type CloseOptions,
  type CloseReport,
  Drain,
  type Feeder,
  internalsOf,
  type Lane,
  type LaneOptions,
  SLICE_MS,
} from '../../core/index.ts';
import { inBackground, within } from '../../support/within.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import { Timer } from '../../support/timer.ts';
import { Committer } from './committer.ts';
import { Handovers } from './handover.ts';
import { Intake } from './intake.ts';
import {
  type Assignment,
  type Connect,
  type LogClient,
  type LogRecord,
  type LogSink,
  nameOf,
  type Parting,
  type PartitionId,
} from './log.ts';
import { PartitionMonitor } from './partition-monitor.ts';
import { decodeMetadata } from './metadata.ts';
import type { StreamSettings } from './options.ts';
import { Partition } from './partition.ts';
import { RecordRunner } from './runner.ts';
import { Scheduler } from './scheduler.ts';

const DEFAULT_CLOSE_MS = 30_000;
/** A client that is cut off complains more often than this. One that recovers on a quiet topic says nothing. */
const TROUBLE_MS = 60_000;
const DISCONNECT_MS = 5000;

/** Feeds a lane from a partitioned log, and follows its client through rebalances to the close. */
export class Engine implements Feeder, LogSink {
  readonly fetches = true;
  readonly retries = true;
  readonly sliceMs = SLICE_MS;
  readonly lane: Lane;
  readonly partitions = new Map<string, Partition>();
  /** Resolves after a close, and rejects if a fault ended the work. */
  readonly closed: Promise<void>;
  readonly #settings: StreamSettings;
  readonly #client: LogClient;
  readonly #scheduler: Scheduler;
  readonly #runner: RecordRunner;
  readonly #intake: Intake;
  readonly #committer: Committer;
  readonly #monitor: PartitionMonitor;
  /** Each is called whenever work ends. */
  readonly #watchers = new Set<() => void>();
  readonly #partings = new Set<Promise<void>>();
  readonly #handovers: Handovers;
  readonly #drain: Drain;
  readonly #tickTimer: Timer;
  #isPaused = false;
  #troubledUntil = -Infinity;
  #gaveUp = false;
  #fault: { error: unknown } | undefined = undefined;
  #onClosed: () => void = () => {};

  constructor(kind: string, options: LaneOptions, settings: StreamSettings, connect: Connect) {
    const internals = internalsOf(options.controller);
    this.#settings = settings;
    this.#scheduler = new Scheduler(settings);
    this.#client = connect(this, internals);
    this.lane = internals.openLane(kind, options, this);
    this.#runner = new RecordRunner(this.lane, settings, this.#scheduler, () => this.#progressed());
    this.#intake = new Intake(this.lane, settings, this.#client, this.partitions);
    this.#committer = new Committer(this.lane, this.#client, settings.maxMetadataBytes);
    this.#handovers = new Handovers(internals.clock, this.#client, this.#committer);
    this.#monitor = new PartitionMonitor(this.lane, this.partitions);
    this.closed = new Promise((resolve, reject) => {
      this.#onClosed = () => (this.#fault ? reject(this.#fault.error) : resolve());
    });
    this.#drain = new Drain(internals.clock, {
      stop: () => this.#stop(),
      isDone: () => this.#runner.busy === 0 && !this.#scheduler.hasReady,
      abort: () => ({ running: this.#runner.busy, waiting: this.#drain.isOutOfTime ? this.#scheduler.unstarted : 0 }),
      release: () => this.#release(),
    });
    this.#tickTimer = new Timer(internals.clock, () => this.#tick());
    this.#tickTimer.set(settings.commitIntervalMs);
    this.#client.start();
  }

  waiting(): number {
    return this.#scheduler.startable;
  }

  behindKeys(): boolean {
    return this.#scheduler.unstarted > 0;
  }

  cannotPoll(now: number): boolean {
    return now < this.#troubledUntil;
  }

  cannotReport(): boolean {
    return this.#committer.isFailing;
  }

  /** It stays in its group, and fetches until its buffer is stocked. */
  pause(): void {
    if (this.#drain.hasBegun) return;
    this.#isPaused = true;
    this.lane.pause();
  }

  resume(): void {
    this.#isPaused = false;
    this.lane.resume();
  }

  wake(now: number): void {
    this.#runner.pump(now);
    this.#intake.limitMayHaveChanged();
  }

  assign(assignments: readonly Assignment[]): void {
    this.#troubledUntil = -Infinity;
    void this.revoke(assignments, 'lost');
    const assigned: Partition[] = [];
    for (const assignment of assignments) {
      if (!this.#isSafe(assignment, assignment.offset)) continue;
      const { finished, fault } = assignment.offset < 0 ? { finished: [] } : decodeMetadata(assignment);
      const partition = new Partition(assignment, this.#handovers.recall(assignment, finished));
      this.partitions.set(partition.name, partition);
      assigned.push(partition);
      if (this.#drain.hasBegun) partition.state = 'gone';
      if (fault === undefined) continue;
      const message = `The metadata committed for ${partition.name} ${fault}, so every record from offset ${assignment.offset} on runs, even if it ran before.`;
      this.lane.warn('FLYBALL_BAD_METADATA', message);
    }
    this.#handovers.exchange(assigned, this.partitions, (partition) => {
      this.#scheduler.appended(partition, 0);
      this.#runner.pump();
      this.#intake.review();
    });
    this.#monitor.rebalanced();
    this.#intake.review();
  }

  deliver(id: PartitionId, records: readonly LogRecord[], end = -1): void {
    const partition = this.partitions.get(nameOf(id));
    if (partition?.state !== 'owned' || this.#fault) return;
    if (!this.#isSafe(id, Math.max(end, (records.at(-1)?.offset ?? 0) + 1))) return;
    if (partition.append(records, end, this.lane.clock.now())) {
      const message = `${partition.name} went back to an earlier offset, as after a truncation or a reset. Its records run again from there.`;
      this.lane.warn('FLYBALL_LOG_REWOUND', message);
    }
    if (records.length === 0) return;
    this.#troubledUntil = -Infinity;
    this.#scheduler.appended(partition, records.length);
    this.#runner.pump();
    this.#intake.delivered();
  }

  async revoke(ids: readonly PartitionId[], parting: Parting): Promise<void> {
    const partitions = ids.flatMap((id) => this.partitions.get(nameOf(id)) ?? []);
    if (partitions.length === 0) return;
    this.#monitor.stop();
    const work = this.#part(partitions, parting);
    this.#partings.add(work);
    await work;
    this.#partings.delete(work);
  }

  trouble(error: unknown): void {
    this.#troubledUntil = this.lane.clock.now() + TROUBLE_MS;
    this.lane.warn('FLYBALL_CLIENT_ERROR', `The client of "${this.lane.name}" keeps trying after: ${messageOf(error)}`);
  }

  fail(error: unknown): void {
    if (this.#drain.hasBegun) return;
    this.#fault = { error };
    this.lane.warn('FLYBALL_CONSUMER_FAILED', `"${this.lane.name}" cannot go on, and closes: ${messageOf(error)}`);
    void this.close({});
  }

  close({ timeoutMs = DEFAULT_CLOSE_MS }: CloseOptions): Promise<CloseReport> {
    return this.#drain.close({ timeoutMs });
  }

  #stop(): void {
    this.#intake.stop();
    if (this.#settings.drainOnClose && !this.#fault && !this.#isPaused) this.#runner.draining = true;
    else this.#stopStarting([...this.partitions.values()]);
    this.lane.wake();
  }

  async #release(): Promise<void> {
    this.#gaveUp = true;
    this.#progressed();
    await this.#drain.waitFor(this.#leave());
    this.#client.cutOff?.();
    this.#tickTimer.clear();
    this.#monitor.stop();
    this.lane.close();
    this.#onClosed();
  }

  async #leave(): Promise<void> {
    const ids = Array.from(this.partitions.values(), ({ id }) => id);
    await this.revoke(ids, 'orderly');
    await Promise.all(this.#partings);
    const disconnect = this.#client.close().catch((error: unknown) => this.trouble(error));
    await within(inBackground(this.lane.clock), DISCONNECT_MS, disconnect);
  }

  async #part(partitions: readonly Partition[], parting: Parting): Promise<void> {
    this.#stopStarting(partitions);
    const leaving = new Set(partitions);
    const isIdle = (): boolean => this.#gaveUp || !this.#runner.isBusyWith(leaving);
    if (parting === 'orderly' && !isIdle()) await this.#until(isIdle);
    // Another parting may have overtaken this one.
    const own = partitions.filter(({ state }) => state === 'leaving');
    for (const partition of partitions) {
      partition.state = 'gone';
      if (this.partitions.get(partition.name) === partition) this.partitions.delete(partition.name);
    }
    for (const partition of own) this.#handovers.keep(partition);
    if (parting === 'lost') this.#committer.blockedAt = this.lane.clock.now();
    const commit = parting === 'lost' ? undefined : this.#committer.commitLast(own, parting === 'orderly');
    this.#runner.abandon(new FlyballError('FLYBALL_REVOKED', `"${this.lane.name}" no longer reads this partition.`));
    this.#monitor.rebalanced();
    this.#intake.review();
    await commit;
  }

  #stopStarting(partitions: readonly Partition[]): void {
    for (const partition of partitions) {
      if (partition.state !== 'owned') continue;
      partition.state = 'leaving';
      this.#scheduler.remove(partition);
    }
    this.#runner.retries.prune();
    this.#intake.review();
  }

  /** Waits for a condition on the work, for as long as a rebalance may. */
  async #until(condition: () => boolean): Promise<void> {
    let watcher = (): unknown => undefined;
    const met = new Promise<void>((resolve) => this.#watchers.add((watcher = () => condition() && resolve())));
    await within(this.lane.clock, this.#settings.revokeTimeoutMs, met);
    this.#watchers.delete(watcher);
  }

  #progressed(): void {
    this.#intake.progressed(!this.#scheduler.hasBacklog);
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher();
    this.#drain.check();
  }

  #tick(): void {
    const { clock } = this.lane;
    const { commitIntervalMs, maxMetadataBytes } = this.#settings;
    this.#tickTimer.set(commitIntervalMs);
    const partitions = [...this.partitions.values()].filter(({ state }) => state !== 'gone');
    this.#committer.commitChanges(partitions);
    this.#intake.review();
    const now = clock.now();
    this.lane.watch(now);
    this.#monitor.checkCramped(this.#intake.full, this.#runner.running);
    for (const partition of partitions) {
      const metadataFull = partition.backlog.size > 0 && !partition.canOpen(maxMetadataBytes);
      this.#monitor.checkBlocked(partition, metadataFull || this.#intake.full.has(partition), now);
    }
  }

  #isSafe(id: PartitionId, offset: number): boolean {
    if (Number.isSafeInteger(offset)) return true;
    const message = `${nameOf(id)} has reached offset 2^53, past which a JavaScript number cannot tell records apart. Move its records to a new topic.`;
    this.fail(new FlyballError('FLYBALL_UNSAFE_OFFSET', message));
    return false;
  }
}
