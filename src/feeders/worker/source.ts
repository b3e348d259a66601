import type { Result } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';

export interface PollRequest {
  /** The most jobs to claim; at least 1. A slot is reserved for each. */
  readonly count: number;
  /** How long to wait if the queue is empty. Ignoring it only costs pickup time. */
  readonly waitMs: number;
}

/** What the queues of one server have in common. Give their sources the same object. */
export interface QueueServer {
  /** The depths of many queues in one request. A queue that is left out has an unknown depth. */
  backlogs?(queues: readonly string[]): Promise<Readonly<Record<string, number>>>;
  /** The most idle queues that keep a long poll open. Default 16. */
  readonly maxStandby?: number | undefined;
}

/** A source's way to reach its worker between polls. */
export interface Inbox<Job> {
  /** Takes jobs that the server handed over unasked. Each runs if it finds a slot, and is otherwise handed back. */
  deliver(jobs: readonly Job[]): void;
  /** Asks for a poll in `ms`, when a job is known to be due. It replaces an earlier request. */
  pollIn(ms: number): void;
  /** Asks for no poll in the next `ms`. */
  pollAfter(ms: number): void;
  /** Says that the server has taken these jobs back. Those that run have their signals aborted, and the rest never start. */
  lose(jobs: readonly Job[], cause: unknown): void;
}

/** A queue that is polled. Jobs are opaque values. Any method may throw, reject or hang. */
export interface Source<Job, Value = unknown> {
  /** Claims up to `count` jobs. Several polls may be under way while there is a backlog. */
  poll(request: PollRequest): Promise<readonly Job[]>;
  /** The most jobs that one poll may ask for. Default: no bound. */
  readonly maxBatch?: number | undefined;
  /** True if the queue may hold jobs back until others end, as under a cap or in ordered groups. A poll then follows each end. */
  readonly holdsBack?: boolean | undefined;
  /** True if a short poll of an idle queue is billed or can miss jobs. All its polls are then long, on standby or not. */
  readonly alwaysWaits?: boolean | undefined;
  /** Called once, before the first poll. */
  attachInbox?(inbox: Inbox<Job>): void;
  /** Records how a job ended. It is tried again if it fails, so it must be safe to repeat, or its errors final. */
  report(job: Job, result: Result<Value>): Promise<unknown>;
  /** How many jobs wait; it is only a hint. */
  backlog?(): Promise<number>;
  /** How often to call `backlog`. Default 1,000. */
  readonly backlogEveryMs?: number | undefined;
  /** Shows the server that this worker lives, and claims nothing. Called when no poll has ended for 5 s. */
  heartbeat?(): Promise<unknown>;
  /** Extends a job's lease, from its arrival until its report is accepted. */
  renew?(job: Job): Promise<unknown>;
  /** How often to call `renew`; a function may return `undefined` for a job without a lease. Default 10,000. */
  readonly renewEveryMs?: number | ((job: Job) => number | undefined) | undefined;
  /** How long after its fetch the server takes a job back, however it is renewed. No job starts after that. */
  deadlineMs?(job: Job): number | undefined;
  /** Returns an unfinished job to the queue. Without it, such jobs run here. `aborted` ended a run that a close cut short. */
  handBack?(job: Job, aborted?: Result<Value>): Promise<unknown>;
  /** True if `handBack` uses up an attempt. It is then called only for jobs that cannot run here in time. */
  readonly handBackCosts?: boolean | undefined;
  /** False for a job that the queue would never run again after such a failure. Default true. */
  hasRetries?(job: Job, result: Result<Value>): boolean;
  /**
   * Takes a job that failed in an outage back for `delayMs`, at no cost in attempts, in place of its report. If it
   * resolves to `false`, as for a failure that the handler declared final, or if it fails, the job is reported.
   */
  postpone?(job: Job, delayMs: number, result: Result<Value>): Promise<unknown>;
  /** Beside `handBack`, and asked before `postpone`: true if a job that failed in an outage should wait here and run again. */
  mayRerun?(job: Job, result: Result<Value>): boolean;
  /** True if trying again cannot help: a report is then given up, and a renewal aborts the task's signal. */
  isFinal?(error: unknown): boolean;
  /** When a job was queued, in epoch ms; it gives the residence time. */
  queuedAt?(job: Job): number | undefined;
  /** Asks long polls to return early, because the worker pauses or closes. What they claimed must still be returned. */
  stopWaiting?(reason: 'pause' | 'close'): void;
  /** Frees connections once the worker has drained; `close` waits for it. */
  afterClose?(): Promise<unknown>;
  /** The last step of `close`, even if `afterClose` has not ended. Nothing of the source may keep the process alive after it. */
  cutOff?(): void;
  /** Default: one for all the sources that name none. */
  readonly server?: QueueServer | undefined;
  /** This queue's name in `server.backlogs`. Default: the worker's name. */
  readonly queue?: string | undefined;
}

const SOURCE_RULES: check.Rules<Omit<Source<unknown>, 'server' | 'queue'>> = {
  poll: check.callback,
  maxBatch: check.count,
  holdsBack: check.flag,
  alwaysWaits: check.flag,
  attachInbox: check.callback,
  report: check.callback,
  backlog: check.callback,
  backlogEveryMs: check.duration,
  heartbeat: check.callback,
  renew: check.callback,
  renewEveryMs: check.rule(
    `${check.duration.expected}, or a function of the job`,
    (value) => typeof value === 'function' || check.duration.accepts(value),
  ),
  deadlineMs: check.callback,
  hasRetries: check.callback,
  handBack: check.callback,
  handBackCosts: check.flag,
  postpone: check.callback,
  mayRerun: check.callback,
  isFinal: check.callback,
  queuedAt: check.callback,
  stopWaiting: check.callback,
  afterClose: check.callback,
  cutOff: check.callback,
};

const SERVER_RULES: check.Rules<QueueServer> = { backlogs: check.callback, maxStandby: check.wholeFrom(0) };

/** Unlike options, these may be instances of a class, with members of their own. */
function checkMembers(owner: string, object: object, rules: Readonly<Record<string, check.Rule>>): void {
  for (const [key, rule] of Object.entries(rules)) {
    const value: unknown = Reflect.get(object, key);
    if (value !== undefined) check.checkValue(`${owner}.${key}`, value, rule);
  }
}

/** A source that is a class may well have a `server` of its own, such as an address. */
export function serverOf({ server }: Pick<Source<never>, 'server'>): QueueServer | undefined {
  return typeof server === 'object' && server !== null ? server : undefined;
}

export function checkSource<Job, Value>(source: Source<Job, Value>): void {
  const server = serverOf(source) ?? {};
  checkMembers('createWorker: source', source, server.backlogs ? { ...SOURCE_RULES, queue: check.text } : SOURCE_RULES);
  checkMembers('createWorker: source.server', server, SERVER_RULES);
}
