import { backoffMs } from '../../support/backoff.ts';

/** No queue goes longer than this without contact. */
export const CONTACT_MS = 5000;
/** An idle queue is polled a little more often than that, at a random phase, so that the poll is its heartbeat. */
const IDLE_MS = 0.98 * CONTACT_MS;
const IDLE_JITTER = 0.1;
/** Shorter polls, sent back to back, would flood the server. */
const LONG_POLL_MS = 1000;
/** Arrivals are averaged over about a second. From this many on, batches take fewer requests than long polls. */
const BRISK_JOBS = 3;
/** A poll that expects jobs asks for at least this many, and after a full one for this many times more. */
const GROWTH = 4;
/** The most that is assumed to wait in a queue that gives full polls but no depth. */
const UNKNOWN_DEPTH = 100;
/** Short batches this many times in a row mean that the source caps them, not that the queue is empty. */
const CAPPED_RUN = 3;

export interface FinishedPoll {
  readonly count: number;
  readonly waitMs: number;
  readonly sentAt: number;
}

/** Judges from polls and depth samples how much a queue holds, when to poll it next and for how many jobs. */
export class PollSchedule {
  /** When the next poll is due. */
  dueAt = -Infinity;
  deliveredAt = -Infinity;
  /** True while polls come back full. */
  backlogged = false;
  readonly #intervalMs: number;
  readonly #gatherMs: number;
  readonly #random: () => number;
  #ask = 0;
  #depth = 0;
  /** Depth that has appeared since the last poll. The rest has failed to deliver, and is not believed. */
  #rise = 0;
  /** Polls in a row that were followed at once by another, and their jobs. */
  #runPolls = 0;
  #runJobs = 0;
  #doubtUntil = -Infinity;
  #recentJobs = 0;
  #polledAt = -Infinity;
  #empties = 0;
  #failures = 0;
  #failedAt = -Infinity;

  constructor(intervalMs: number, gatherMs: number, random: () => number) {
    this.#gatherMs = gatherMs;
    this.#intervalMs = intervalMs;
    this.#random = random;
  }

  /** The backlog that there is reason to believe in. */
  get waiting(): number {
    return this.backlogged ? this.#depth || Math.min(this.#runJobs, UNKNOWN_DEPTH) : this.#rise;
  }

  /** How many jobs the next poll may hope for; 0 if the queue seems idle. */
  get expected(): number {
    return Math.max(this.#ask, this.backlogged ? this.#depth : this.#rise);
  }

  get failing(): boolean {
    return this.#failures > 0;
  }

  /** Takes a depth, 0 if unknown. `watched` says that a long poll would have brought anything new. */
  sampled(depth: number, watched: boolean, now: number): void {
    const rise = depth - this.#depth;
    this.#depth = depth;
    if (watched || this.failing) return;
    this.#rise = Math.min(depth, this.#rise + Math.max(0, rise));
    if (rise > 0) this.dueAt = Math.min(this.dueAt, now);
  }

  polled(poll: FinishedPoll, jobs: number, now: number): void {
    this.#recentJobs = this.#recentJobs * Math.exp((this.#polledAt - now) / 1000) + jobs;
    // Polls that were under way together are one look at the queue, and lengthen the pause once.
    const overlapped = poll.sentAt < this.#polledAt;
    this.#polledAt = now;
    this.#failures = 0;
    this.#rise = 0;
    if (jobs > 0) {
      this.deliveredAt = now;
      this.#empties = 0;
    }
    const full = jobs >= poll.count;
    const waited = poll.waitMs > 0 && now - poll.sentAt >= poll.waitMs / 2;
    // A short batch may be the source's cap. A big one has paid for another look; small ones get one a second.
    if (full || jobs > 2 || (jobs > 0 && !waited && now >= this.#doubtUntil)) {
      this.#runJobs += jobs;
      this.backlogged = ++this.#runPolls >= CAPPED_RUN || full;
      this.#ask = GROWTH * (full ? this.#runJobs : jobs);
      this.dueAt = now;
      return;
    }
    if (this.#runPolls > 0) this.#doubtUntil = now + 1000;
    this.#endRun();
    if (this.#recentJobs >= BRISK_JOBS && this.#gatherMs > 0) {
      this.#ask = Math.max(GROWTH, 2 * jobs);
      // Long enough for two jobs to arrive.
      this.dueAt = poll.sentAt + Math.max(this.#intervalMs, Math.min(this.#gatherMs, 2000 / this.#recentJobs));
      return;
    }
    const longestMs = Math.max(this.#intervalMs, IDLE_MS * (1 - IDLE_JITTER * this.#random()));
    if (!overlapped || this.#empties === 0) this.#empties++;
    const pauseMs = Math.min(longestMs, this.#intervalMs * 2 ** (this.#empties - 1));
    // A long poll has done its waiting at the server.
    const wasLong = waited && poll.count === 1 && poll.waitMs >= LONG_POLL_MS;
    this.dueAt = poll.sentAt + (wasLong ? Math.min(pauseMs, Math.max(poll.waitMs, this.#intervalMs)) : pauseMs);
  }

  failed(poll: FinishedPoll, now: number): void {
    if (poll.sentAt >= this.#failedAt || !this.failing) this.#failures++;
    this.#failedAt = now;
    this.#endRun();
    this.#rise = 0;
    const backoff = { baseMs: this.#intervalMs, maxMs: Math.max(this.#intervalMs, CONTACT_MS) };
    this.dueAt = now + backoffMs(this.#failures, backoff, this.#random);
  }

  #endRun(): void {
    this.backlogged = false;
    this.#runPolls = 0;
    this.#runJobs = 0;
    this.#ask = 0;
  }
}
