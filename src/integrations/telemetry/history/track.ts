/** Oldest first; null is a gap. */
export type Columns = Record<string, (number | null)[]>;

/** What a plot can span: `points` values, each the mean of `samples` samples. */
export const VIEWS = {
  minutes: { points: 300, samples: 1 },
  hour: { points: 180, samples: 20 },
} as const;

export type View = keyof typeof VIEWS;

/** One series in one view. Points are numbered from the start of the history. */
class Ring {
  readonly #samples: number;
  readonly #values: Float32Array;
  #point = -1;
  #sum = 0;
  #count = 0;

  constructor(view: View) {
    this.#samples = VIEWS[view].samples;
    this.#values = new Float32Array(VIEWS[view].points).fill(Number.NaN);
  }

  put(tick: number, value: number | undefined): void {
    const point = Math.floor(tick / this.#samples);
    if (point !== this.#point) [this.#point, this.#sum, this.#count] = [point, 0, 0];
    if (value !== undefined) {
      this.#sum += value;
      this.#count++;
    }
    this.#values[point % this.#values.length] = this.#sum / this.#count;
  }

  at(point: number): number | null {
    const value = this.#values[point % this.#values.length] ?? Number.NaN;
    return Number.isNaN(value) ? null : Number(value.toPrecision(5));
  }
}

/** A few series in every view. It must be given every tick. A series takes memory from its first value on. */
export class Track<Key extends string> {
  readonly #keys: readonly Key[];
  readonly #rings = new Map<Key, Record<View, Ring>>();

  constructor(keys: readonly Key[]) {
    this.#keys = keys;
  }

  put(tick: number, values: Record<Key, number | undefined>): void {
    for (const key of this.#keys) {
      const value = values[key];
      if (value !== undefined && !this.#rings.has(key)) {
        this.#rings.set(key, { minutes: new Ring('minutes'), hour: new Ring('hour') });
      }
      const rings = this.#rings.get(key);
      rings?.minutes.put(tick, value);
      rings?.hour.put(tick, value);
    }
  }

  columns(view: View, points: readonly number[]): Columns {
    return Object.fromEntries(
      this.#keys.map((key) => [key, points.map((point) => this.#rings.get(key)?.[view].at(point) ?? null)]),
    );
  }
}

/** When each point of one view was last sampled. */
export class Timeline {
  readonly #view: View;
  readonly #times: number[] = [];
  #latest = -1;

  constructor(view: View) {
    this.#view = view;
  }

  get times(): readonly number[] {
    return this.#times;
  }

  get points(): number[] {
    return this.#times.map((_, index, all) => this.#latest - all.length + 1 + index);
  }

  put(tick: number, now: number): void {
    const { points, samples } = VIEWS[this.#view];
    const point = Math.floor(tick / samples);
    if (point === this.#latest) this.#times.pop();
    this.#latest = point;
    if (this.#times.push(now) > points) this.#times.shift();
  }
}
