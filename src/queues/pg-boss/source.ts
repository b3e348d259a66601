import type { Result, Task } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import type { Inbox, Source } from '../../feeders/worker/index.ts';
import { fetchOptionsOf, type PgBossHandler, type PgBossJob, type PgBossOptions } from './options.ts';
import { type Batch, PICK, type Queue } from './queue.ts';

/** Two heartbeats in a row may be lost before the job is. */
const BEATS_PER_LEASE = 3;
/** A job that falls due again goes ahead of all that are newer. So for this long after one is postponed, new ones come first. */
const FRESH_FIRST_MS = 2000;
const HEARTBEAT_LOST = 'FLYBALL_PG_BOSS_NOT_ACTIVE';

export const intervalMsOf = ({ pollingIntervalSeconds = 2 }: PgBossOptions<never>): number =>
  1000 * pollingIntervalSeconds;

const expirySecondsOf = (batch: Batch): number[] => batch.map((job) => Math.max(1, Number(job.expireInSeconds)));

function inBatches(jobs: PgBossJob[], size: number, fetchedAt: number): Batch[] {
  const starts = Array.from({ length: Math.ceil(jobs.length / size) }, (_, index) => index * size);
  return starts.map((start) => Object.assign(jobs.slice(start, start + size), { fetchedAt }) as unknown as Batch);
}

function settleEach(queue: Queue, batch: Batch, results: unknown): Promise<unknown> {
  if (!Array.isArray(results)) {
    return queue.fail(batch, new Error('perJobResults handler must resolve with an array of job results'));
  }
  const byId = new Map(results.map((result) => [Object(result).id, result]));
  const settleOne = (job: PgBossJob): Promise<unknown> => {
    const { status, output } = Object(byId.get(job.id));
    if (status === 'completed') return queue.complete([job], output);
    if (status === 'deadletter') return queue.failForGood([job], output);
    return queue.fail([job], status === 'failed' ? output : new Error('no disposition returned by handler'));
  };
  const settling = batch.map(settleOne);
  // One job's error must not overtake the others' results.
  return Promise.allSettled(settling).then(() => Promise.all(settling));
}

/** The database refuses some data, such as a NUL, with an error of class 22. JSON has no place for a `BigInt`. */
const isUnstorable = (error: unknown): boolean =>
  /^22...$/.test(String(Object(error).code)) || (error instanceof TypeError && error.message.includes('BigInt'));

async function settle(queue: Queue, batch: Batch, result: Result, perJobResults: boolean): Promise<unknown> {
  try {
    if (!result.ok) return await queue.fail(batch, result.error);
    if (perJobResults) return await settleEach(queue, batch, result.value);
    return await queue.complete(batch, batch.length === 1 ? result.value : undefined);
  } catch (error) {
    if (!isUnstorable(error)) throw error;
    // The jobs would otherwise stay active until they expire, and block a singleton queue meanwhile.
    return queue.fail(batch, new Error(`The handler's result could not be stored: ${messageOf(error)}`));
  }
}

export function sourceOf(
  queue: Queue,
  options: PgBossOptions<never>,
  clock: Clock,
  onClose: () => void,
): Source<Batch> {
  const { batchSize = 1, heartbeatRefreshSeconds, perJobResults = false } = options;
  const fetchOptions = fetchOptionsOf(options);
  const intervalMs = intervalMsOf(options);
  let inbox: Inbox<Batch> | undefined;
  let postponedAt = -Infinity;
  return {
    // Singleton policies and group limits do.
    holdsBack: true,
    backlogEveryMs: 5000,
    attachInbox: (given) => (inbox = given),
    async poll({ count }) {
      const fetch = (pick: string): Promise<PgBossJob[]> => queue.fetch(count * batchSize, fetchOptions, pick);
      const fresh = clock.now() - postponedAt < FRESH_FIRST_MS ? await fetch(PICK.neverRun) : [];
      // pg-boss's own pause between fetches is all that spaces a job's attempts, and lets another replica take it.
      const due = clock.now() - queue.failedAt < intervalMs ? PICK.notStartedFor(intervalMs) : PICK.any;
      const jobs = fresh.length > 0 ? fresh : await fetch(due);
      // Under a policy, a short fetch does not show that the queue is empty. And pg-boss's idle waits do not grow.
      const isShort = jobs.length > 0 && jobs.length < count * batchSize;
      inbox?.pollIn(isShort ? 0 : intervalMs);
      return inBatches(jobs, batchSize, clock.now());
    },
    backlog: async () => (await queue.countDue()) / batchSize,
    report: (batch, result) => settle(queue, batch, result, perJobResults),
    deadlineMs: (batch) => 1000 * Math.min(...expirySecondsOf(batch)),
    async handBack(batch, aborted) {
      // pg-boss fails what outlasts its stop, so a job on its last attempt does not run again.
      const isLast = batch.some(({ retryCount, retryLimit }) => retryCount >= retryLimit);
      if (aborted && isLast) return settle(queue, batch, aborted, false);
      if (!(await queue.putBack(batch, 0))) throw new Error("the queue's policy has no room for another waiting job");
    },
    hasRetries: (batch) => batch.every(({ retryLimit }) => retryLimit > 0),
    async postpone(batch, delayMs, result) {
      postponedAt = clock.now();
      return !result.ok && queue.putBack(batch, delayMs);
    },
    renewEveryMs(batch) {
      const seconds = Math.min(...batch.map((job) => Number(Reflect.get(job, 'heartbeatSeconds')) || Infinity));
      return seconds < Infinity ? 1000 * (heartbeatRefreshSeconds ?? seconds / BEATS_PER_LEASE) : undefined;
    },
    async renew(batch) {
      if (!(await queue.touch(batch))) throw new FlyballError(HEARTBEAT_LOST, 'it is no longer active here');
    },
    isFinal: (error) => Object(error).code === HEARTBEAT_LOST,
    queuedAt: ([job]) => Number(Reflect.get(job, 'startAfter')),
    afterClose: async () => onClose(),
  };
}

/** As pg-boss's `work` does, it stops waiting for a handler whose jobs have expired, or that outlasts a close. */
export function runBatch(batch: Batch, task: Task, handler: PgBossHandler<PgBossJob>, clock: Clock): Promise<unknown> {
  const seconds = Math.max(...expirySecondsOf(batch));
  const { signal } = task;
  const ending = new AbortController();
  let cancel: (() => void) | undefined;
  return new Promise((resolve, reject) => {
    const expire = (): void => {
      const error = Object.assign(new Error(`handler execution exceeded ${seconds}s`), { name: 'TimeoutError' });
      reject(error);
      ending.abort(error);
    };
    cancel = clock.after(batch.fetchedAt! + 1000 * seconds - clock.now(), expire, true);
    signal.addEventListener('abort', () => {
      if (Object(signal.reason).code === 'FLYBALL_CLOSED') reject(signal.reason);
      ending.abort(signal.reason);
    });
    const jobs = batch.map((job) => ({ ...job, signal: ending.signal }));
    Promise.resolve(handler(jobs, task)).then(resolve, reject);
  }).finally(() => cancel?.());
}
