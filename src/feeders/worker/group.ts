import { isDeepStrictEqual } from 'node:util';
import {
  type CloseOptions,
  type CloseReport,
  type Feeder,
  hasQuotas,
  type Hub,
  type Lane,
  type LaneOptions,
  pickLaneOptions,
  type PollCounts,
  sumReports,
} from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';

export interface Member {
  waiting(): number;
  /** True if a job that it has claimed waits to start. */
  hasUnstarted(): boolean;
  /** True if a poll has been due since `time`, and none has been answered. */
  cannotPollSince(time: number): boolean;
  cannotReportSince(time: number): boolean;
  /** True if it has a use for a slot now. */
  wantsSlot(now: number): boolean;
  /** Reserves the slots that it has a use for. */
  takeSlots(now: number): void;
  close(options: CloseOptions): Promise<CloseReport>;
}

/** A source that answers at once never lets the event loop turn, so after this long or this many polls it must. */
const BURST_MS = 10;
const BURST_POLLS = 256;
/** The timer that proves a turn is due well before that, so that a loop which does turn never waits for it. */
const TURN_MS = 5;
/** A queue that has not answered for this long counts as out of reach. */
const UNANSWERED_MS = 10_000;

const isSame = (key: string, a: unknown, b: unknown): boolean => (Array.isArray(a) ? isDeepStrictEqual(a, b) : a === b);

/** Feeds one lane from the workers that share its name. */
export class WorkerGroup implements Feeder {
  readonly fetches = true;
  readonly lane: Lane;
  readonly counts = { delivered: 0, empty: 0, failed: 0 };
  lastPollFailed = false;
  /** Polls under way that have given up their slot. The lane's limit keeps room for the job that each may bring. */
  slotlessPolls = 0;
  readonly #options: LaneOptions;
  readonly #onClose: () => void;
  #members: readonly Member[] = [];
  #closing = false;
  #burstPolls = 0;
  #burstEndsAt = Infinity;

  constructor(hub: Hub, options: LaneOptions, onClose: () => void) {
    this.#options = pickLaneOptions(options);
    this.#onClose = onClose;
    this.lane = hub.openLane('worker', options, this);
  }

  get shared(): boolean {
    return this.#members.length > 1;
  }

  get limitIsSpokenFor(): boolean {
    return this.slotlessPolls > 0 && this.lane.held + this.slotlessPolls >= this.lane.limit;
  }

  checkJoining(options: LaneOptions): void {
    const { name, events } = this.lane;
    if (this.#closing) throw new FlyballError('FLYBALL_CLOSED', 'This controller is closed. Create another.');
    const ignored = Object.entries(pickLaneOptions(options))
      .filter(([key, value]) => key !== 'controller' && !isSame(key, value, Reflect.get(this.#options, key)))
      .map(([key]) => key);
    if (ignored.length === 0) return;
    const message = `Workers named "${name}" share one lane, which the first set up, so another's ${ignored.join(' and ')} is ignored. Give them the same options, or different names.`;
    events.warnSparingly({ code: 'FLYBALL_OPTION_IGNORED', lane: name, message });
  }

  join(member: Member): void {
    this.#members = [...this.#members, member];
  }

  leave(member: Member): void {
    this.#members = this.#members.filter((other) => other !== member);
    if (this.#members.length > 0) return this.review(this.lane.clock.now());
    this.#onClose();
    this.lane.close();
  }

  waiting(): number {
    let sum = 0;
    for (const member of this.#members) sum += member.waiting();
    return sum;
  }

  polls(): PollCounts {
    return { ...this.counts };
  }

  /** A client that queues its commands while it reconnects fails no request. */
  cannotPoll(now: number): boolean {
    return this.lastPollFailed || this.#members.some((member) => member.cannotPollSince(now - UNANSWERED_MS));
  }

  cannotReport(now: number): boolean {
    return this.#members.some((member) => member.cannotReportSince(now - UNANSWERED_MS));
  }

  wake(now: number): void {
    for (const member of this.#members) {
      const before = this.lane.held;
      member.takeSlots(now);
      if (this.shared && this.lane.held > before) this.#sendToBack(member);
      // The others' cheap jobs would take each bit of a quota that a costly one waits for.
      if (hasQuotas(this.lane) && member.hasUnstarted()) return;
    }
  }

  /** Wakes the members, and gives up the lane's place in line if none has a use for it. */
  review(now: number): void {
    this.lane.wake(now);
    if (this.waiting() === 0 && !this.#members.some((member) => member.wantsSlot(now))) this.lane.withdraw();
  }

  /** True if polls must wait for the event loop to turn; a wake follows. */
  mustYield(now: number): boolean {
    return this.#burstPolls >= BURST_POLLS || now > this.#burstEndsAt;
  }

  /** Only a poll that delivers is followed by another without a timer between them. */
  noteDelivery(now: number): void {
    this.counts.delivered++;
    if (this.#burstPolls++ > 0) return;
    this.#burstEndsAt = now + BURST_MS;
    const turned = (): void => {
      this.#burstPolls = 0;
      this.#burstEndsAt = Infinity;
      this.lane.wake();
    };
    this.lane.clock.after(TURN_MS, turned, true);
  }

  async close(options: CloseOptions): Promise<CloseReport> {
    this.#closing = true;
    return sumReports(await Promise.all(this.#members.map((member) => member.close(options))));
  }

  #sendToBack(member: Member): void {
    this.#members = [...this.#members.filter((other) => other !== member), member];
  }
}
