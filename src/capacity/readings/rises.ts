/** What memory has risen by from one note to the next. */
export class Rises {
  #all = 0;
  #squares = 0;

  add(bytes: number): void {
    this.#all += bytes;
    this.#squares += bytes ** 2;
  }

  /** Their sum since the last call, and the size of the rise that the average byte came in. */
  take(): { all: number; atOnce: number } {
    const taken = { all: this.#all, atOnce: this.#squares / this.#all || 0 };
    this.#all = this.#squares = 0;
    return taken;
  }
}
