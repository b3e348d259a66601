import { getHeapStatistics, promiseHooks } from 'node:v8';
import { StepTally } from '../step-tally.ts';

/** A measurement takes about a microsecond. After this many, the rest wait for the next reading. */
const MOST_PER_READING = 1000;

/**
 * Measures how far memory grows in each promise callback and each handler's start. From levels alone, one task of 20 MB
 * cannot be told from ten of 2 MB. It slows every promise a little, so it runs only when it is asked to.
 */
export class StepMeter {
  readonly heap = new StepTally();
  /** The heap and Buffers together. */
  readonly resident = new StepTally();
  readonly #heapLimit: number;
  readonly #memoryLimit: number;
  #stopHook: Function | undefined = undefined;
  #left = 0;
  #heapBytes = 0;
  #allBytes = 0;
  #bufferBytes = 0;

  constructor(heapLimit: number, memoryLimit: number) {
    this.#heapLimit = heapLimit;
    this.#memoryLimit = memoryLimit;
  }

  /** Measures the next thousand steps, unless it is stopped first. */
  run(): void {
    this.#stopHook ??= promiseHooks.onAfter(() => this.#endStep());
    if (this.#left === 0) this.#measure();
    this.#left = MOST_PER_READING;
  }

  stop(): void {
    this.#stopHook?.();
    this.#stopHook = undefined;
    this.#left = 0;
  }

  /** The bytes of the Buffers that were allocated since the last call. */
  takeBufferBytes(): number {
    const bytes = this.#bufferBytes;
    this.#bufferBytes = 0;
    return bytes;
  }

  /** Many handlers may start within one callback. */
  taskStarts(): void {
    if (this.#left === 0) return;
    this.#endStep();
    this.heap.addTask();
    this.resident.addTask();
  }

  #endStep(): void {
    if (this.#left === 0) return;
    // Even a hook that does nothing slows every promise.
    if (--this.#left === 0) this.stop();
    const [heapBytes, allBytes] = [this.#heapBytes, this.#allBytes];
    this.#measure();
    this.#bufferBytes += Math.max(0, this.#allBytes - this.#heapBytes - (allBytes - heapBytes));
    this.heap.addStep((this.#heapBytes - heapBytes) / this.#heapLimit);
    this.resident.addStep((this.#allBytes - allBytes) / this.#memoryLimit);
  }

  #measure(): void {
    const { used_heap_size, external_memory } = getHeapStatistics();
    this.#heapBytes = used_heap_size;
    this.#allBytes = used_heap_size + external_memory;
  }
}
