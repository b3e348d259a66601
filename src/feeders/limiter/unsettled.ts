/** Counts down the calls that were submitted by a given time. */
interface Barrier {
  readonly at: number;
  left: number;
  readonly resolve: () => void;
  readonly promise: Promise<void>;
}

/** Counts a limiter's unsettled calls, for those who wait for them. */
export class Unsettled {
  count = 0;
  /** One for each time asked about. */
  #barriers: Barrier[] | undefined = undefined;

  /** `change` is 1 for a call that is accepted, and -1 for one that has settled. */
  add(submittedAt: number, change: number): void {
    this.count += change;
    if (this.#barriers === undefined) return;
    for (const barrier of this.#barriers) {
      if (submittedAt <= barrier.at && (barrier.left += change) === 0) barrier.resolve();
    }
    const open = this.#barriers.filter(({ left }) => left > 0);
    this.#barriers = open.length > 0 ? open : undefined;
  }

  /** Resolves once every call submitted by `at` has settled; nothing if there is none. `at` is now or Infinity. */
  settledBy(at: number): Promise<void> | undefined {
    if (this.count === 0) return undefined;
    const same = this.#barriers?.find((barrier) => barrier.at === at);
    if (same) return same.promise;
    let resolve = (): void => {};
    const promise = new Promise<void>((given) => (resolve = given));
    (this.#barriers ??= []).push({ at, left: this.count, resolve, promise });
    return promise;
  }
}
