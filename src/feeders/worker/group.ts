import { isDeepStrictEqual } from 'node:util';
import {
  type CloseOptions,
  type CloseReport,
  type Feeder,
  hasQuotas,
  type ControllerInternals,
  type Lane,
  type LaneOptions,
  pickLaneOptions,
  type PollCounts,
  SLICE_MS,
  sumReports,
} from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';

export interface GroupedWorker {
  readonly jobs: { readonly hasUnstarted: boolean; readonly waiting: number; cannotReportSince(time: number): boolean };
  readonly poller: {
    readonly waiting: number;
    cannotPollSince(time: number): boolean;
    wantsSlot(now: number): boolean;
  };
  /** Reserves the slots that it has a use for. */
  takeSlots(now: number): void;
  close(options: CloseOptions): Promise<CloseReport>;
}

/** A queue that has not answered for this long counts as out of reach. */
const UNANSWERED_MS = 10_000;
/** An outage may be only a run of jobs for one dead endpoint, so this many are tried at this rate to get past it. */
const TRIALS = { jobs: 500, perSecond: 12 };

/** The round trip is the mean of about this many polls. */
const TIMED_POLLS = 16;

const isSame = (a: unknown, b: unknown): boolean => (Array.isArray(a) ? isDeepStrictEqual(a, b) : a === b);

/** Feeds one lane from the workers that share its name. */
export class WorkerGroup implements Feeder {
  readonly fetches = true;
  readonly sliceMs = SLICE_MS;
  readonly lane: Lane;
  readonly counts = { delivered: 0, empty: 0, failed: 0 };
  lastPollFailed = false;
  roundTripMs = 0;
  /** Polls under way that have given up their slot. The lane's limit keeps room for the job that each may bring. */
  slotlessPolls = 0;
  readonly #options: LaneOptions;
  readonly #onClose: () => void;
  #members: readonly GroupedWorker[] = [];
  #closing = false;

  constructor(internals: ControllerInternals, options: LaneOptions, onClose: () => void) {
    this.#options = pickLaneOptions(options);
    this.#onClose = onClose;
    this.lane = internals.openLane('worker', options, this);
  }

  get shared(): boolean {
    return this.#members.length > 1;
  }

  get limitIsSpokenFor(): boolean {
    return this.slotlessPolls > 0 && this.lane.held + this.slotlessPolls >= this.lane.limit;
  }

  checkJoining(options: LaneOptions): void {
    if (this.#closing) throw new FlyballError('FLYBALL_CLOSED', 'This controller is closed. Create another.');
    const ignored = Object.entries(pickLaneOptions(options))
      .filter(([key, value]) => key !== 'controller' && !isSame(value, Reflect.get(this.#options, key)))
      .map(([key]) => key);
    if (ignored.length === 0) return;
    const message = `Workers named "${this.lane.name}" share one lane, which the first set up, so another's ${ignored.join(' and ')} is ignored. Give them the same options, or different names.`;
    this.lane.warn('FLYBALL_OPTION_IGNORED', message);
  }

  join(member: GroupedWorker): void {
    this.#members = [...this.#members, member];
  }

  leave(member: GroupedWorker): void {
    this.#members = this.#members.filter((other) => other !== member);
    if (this.#members.length > 0) return this.review(this.lane.clock.now());
    this.#onClose();
    this.lane.close();
  }

  /** A wait for jobs grows with the polls that are open, and would pass for crowding. So such a poll can only lower it. */
  timePoll(ms: number, mayHaveWaited: boolean): void {
    if (!mayHaveWaited || ms < this.roundTripMs) this.roundTripMs += (ms - this.roundTripMs) / TIMED_POLLS;
  }

  waiting(): number {
    let sum = 0;
    for (const { jobs, poller } of this.#members) sum += jobs.waiting + poller.waiting;
    return sum;
  }

  leastTrialRate(): number {
    // The lane asks while it is being made.
    const refusals = this.lane?.outage?.refusals ?? Infinity;
    return refusals < TRIALS.jobs && this.waiting() > 0 ? TRIALS.perSecond : 0;
  }

  polls(): PollCounts {
    return { ...this.counts };
  }

  /** A client that queues its commands while it reconnects fails no request. */
  cannotPoll(now: number): boolean {
    return this.lastPollFailed || this.#members.some(({ poller }) => poller.cannotPollSince(now - UNANSWERED_MS));
  }

  cannotReport(now: number): boolean {
    return this.#members.some(({ jobs }) => jobs.cannotReportSince(now - UNANSWERED_MS));
  }

  wake(now: number): void {
    for (const member of this.#members) {
      const before = this.lane.held;
      member.takeSlots(now);
      if (this.shared && this.lane.held > before) this.#sendToBack(member);
      // The others' cheap jobs would take each bit of a quota that a costly one waits for.
      if (hasQuotas(this.lane) && member.jobs.hasUnstarted) return;
    }
  }

  /** Wakes the members, and gives up the lane's place in line if none has a use for it. */
  review(now: number): void {
    this.lane.wake(now);
    if (this.waiting() === 0 && !this.#members.some(({ poller }) => poller.wantsSlot(now))) this.lane.withdraw();
  }

  async close(options: CloseOptions): Promise<CloseReport> {
    this.#closing = true;
    return sumReports(await Promise.all(this.#members.map((member) => member.close(options))));
  }

  #sendToBack(member: GroupedWorker): void {
    this.#members = [...this.#members.filter((other) => other !== member), member];
  }
}
