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

  leave(): void {
    this.#free++;
  }

  refused(idler: Idler): void {
    if (idler.deliveredAt > (this.#heir?.deliveredAt ?? -Infinity)) this.#heir = idler;
  }

  /** Lets a livelier queue go ahead of one whose long poll has just brought nothing. */
  passOn(from: Idler): void {
    const heir = this.#heir;
    if (heir === undefined || heir.deliveredAt <= from.deliveredAt) return;
    this.#heir = undefined;
    heir.pollNow();
  }

  forget(idler: Idler): void {
    if (this.#heir === idler) this.#heir = undefined;
  }
}

/** The part of a budget that idle queues' short polls may hold, beside the part that it sets aside for them. */
const PROBE_PART = 1 / 8;

/** An idle queue must get a look even when a budget has no standby room. This keeps such looks few at a time. */
export class ProbeGate {
  #inside = 0;
  /** With the number inside that each can bear; one entry per worker at most. */
  readonly #line = new Map<Idler, number>();

  /** Says whether there is room, given the tasks that the smallest budget holds. If not, `pollNow` follows. */
  admits(idler: Idler, budgetTasks: number): boolean {
    const most = Math.max(1, Math.floor(budgetTasks * PROBE_PART));
    if (this.#inside < most) return true;
    this.#line.set(idler, most);
    return false;
  }

  enter(): void {
    this.#inside++;
  }

  leave(): void {
    this.#inside--;
  }

  serve(): void {
    for (const [idler, most] of this.#line) {
      if (this.#inside >= most) return;
      this.#line.delete(idler);
      idler.pollNow();
    }
  }

  forget(idler: Idler): void {
    this.#line.delete(idler);
  }
}
