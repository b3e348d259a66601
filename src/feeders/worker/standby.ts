/** A worker whose queue is idle. */
export interface Idler {
  /** When its queue last had a job. */
  readonly deliveredAt: number;
  pollNow(): void;
}

/** Bounds one server's long polls, and passes them to the queues that had work most lately. */
export class Standby {
  #free: number;
  #heir: Idler | undefined = undefined;

  constructor(most: number) {
    this.#free = most;
  }

  get hasRoom(): boolean {
    return this.#free > 0;
  }

  enter(idler: Idler): void {
    this.#free--;
    this.forget(idler);
  }

  refused(idler: Idler): void {
    if (idler.deliveredAt > (this.#heir?.deliveredAt ?? -Infinity)) this.#heir = idler;
  }

  /** Lets a livelier queue go ahead of one whose long poll has just brought nothing. */
  leave(from: Idler): void {
    this.#free++;
    const heir = this.#heir;
    if (heir === undefined || heir.deliveredAt <= from.deliveredAt) return;
    this.#heir = undefined;
    heir.pollNow();
  }

  forget(idler: Idler): void {
    if (this.#heir === idler) this.#heir = undefined;
  }
}
