import type { Price, Result, Slot } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import type { Linked, LinkedList } from '../../support/linked-list.ts';
import { Timer } from '../../support/timer.ts';

/** A job from its arrival until it is reported or handed back. */
export class HeldJob<Job, Value> implements Linked<HeldJob<Job, Value>> {
  previous: HeldJob<Job, Value> | undefined = undefined;
  next: HeldJob<Job, Value> | undefined = undefined;
  readonly job: Job;
  readonly arrivedAt: number;
  readonly price: Price;
  /** Set while it waits for a slot. */
  line: LinkedList<HeldJob<Job, Value>> | undefined = undefined;
  slot: Slot | undefined = undefined;
  /** How its last run ended, until the next starts. */
  result: Result<Value> | undefined = undefined;
  /** When its report was first sent. */
  reportedAt: number | undefined = undefined;
  lease: Timer | undefined = undefined;
  /** Ends whatever it waits for now: a slot, or the next try of its report. */
  timer: Timer | undefined = undefined;
  isGone = false;

  constructor(job: Job, price: Price, arrivedAt: number) {
    this.job = job;
    this.price = price;
    this.arrivedAt = arrivedAt;
  }

  wait(clock: Clock, ms: number, then: () => void): void {
    this.timer?.clear();
    this.timer = new Timer(clock, then);
    this.timer.setBy(clock.now() + ms, clock.now());
  }
}
