import type { Unevenness } from './readings/reading.ts';

/** The weight that earlier steps keep at each task's start, so that they are remembered for some thousands. */
const FADE = 0.9997;

/** Sums the steps by which memory grows, each the work of one callback, to tell how much tasks differ. */
export class StepTally {
  #tasks = 0;
  #sum = 0;
  #squares = 0;
  #cubes = 0;

  /** `step` is a fraction of the limit. A fall is a collection, and says nothing. */
  addStep(step: number): void {
    if (step <= 0) return;
    this.#sum += step;
    this.#squares += step ** 2;
    this.#cubes += step ** 3;
  }

  addTask(): void {
    this.#tasks = FADE * this.#tasks + 1;
    this.#sum *= FADE;
    this.#squares *= FADE;
    this.#cubes *= FADE;
  }

  get unevenness(): Unevenness | undefined {
    if (this.#tasks === 0 || this.#squares === 0) return undefined;
    const mean = this.#sum / this.#tasks;
    const variance = Math.max(0, this.#squares / this.#tasks - mean ** 2);
    return { mean, variance, largeStep: this.#cubes / this.#squares };
  }
}
