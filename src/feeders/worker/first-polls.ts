import type { Idler } from './standby.ts';

/**
 * Queues that have never answered may all be full, and would together claim more jobs than a pool has connections for.
 * So in a lane with a pool, such a poll keeps its slot. One does at a time, which leaves the pool to real work.
 */
export class FirstPolls {
  static readonly #ofPool = new WeakMap<object, FirstPolls>();
  #holder: Idler | undefined = undefined;
  /** One entry for each worker at most. */
  readonly #line = new Set<Idler>();

  static of(pool: object): FirstPolls {
    const polls = FirstPolls.#ofPool.get(pool) ?? new FirstPolls();
    FirstPolls.#ofPool.set(pool, polls);
    return polls;
  }

  /** If not, `pollNow` follows. */
  isFreeFor(idler: Idler): boolean {
    if (this.#holder !== undefined) this.#line.add(idler);
    return this.#holder === undefined;
  }

  enter(idler: Idler): void {
    this.#holder = idler;
  }

  leave(idler: Idler): void {
    this.#line.delete(idler);
    if (this.#holder === idler) this.#holder = undefined;
    for (const next of this.#line) {
      if (this.#holder !== undefined) return;
      this.#line.delete(next);
      next.pollNow();
    }
  }
}
