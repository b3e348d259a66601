interface Event {
  readonly at: number;
  readonly order: number;
  action: (() => void) | undefined;
}

const earlier = (a: Event, b: Event): boolean => a.at < b.at || (a.at === b.at && a.order < b.order);

// A tick queued from a microtask runs only once the microtask queue is empty.
const settle = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));

/** Virtual time: a binary heap of events, run in order with no real waiting. */
export class Timeline {
  now = 0;
  readonly #heap: Event[] = [];
  #order = 0;

  /** Returns a function that cancels the event. */
  after(ms: number, action: () => void): () => void {
    const event: Event = { at: this.now + Math.max(0, ms), order: this.#order++, action };
    const heap = this.#heap;
    let i = heap.length;
    for (; i > 0 && earlier(event, heap[(i - 1) >> 1]!); i = (i - 1) >> 1) heap[i] = heap[(i - 1) >> 1]!;
    heap[i] = event;
    return () => {
      event.action = undefined;
    };
  }

  /** Runs events up to `end`, letting promises settle after each, unless `stopped()` turns true. */
  async runUntil(end: number, stopped: () => boolean): Promise<void> {
    await settle();
    while ((this.#heap[0]?.at ?? Infinity) <= end && !stopped()) {
      const { at, action } = this.#pop();
      if (!action) continue;
      this.now = at;
      action();
      await settle();
    }
    this.now = end;
  }

  #pop(): Event {
    const heap = this.#heap;
    const first = heap[0]!;
    const last = heap.pop()!;
    if (heap.length === 0) return first;
    let i = 0;
    for (let child = 1; child < heap.length; child = 2 * i + 1) {
      if (child + 1 < heap.length && earlier(heap[child + 1]!, heap[child]!)) child++;
      if (!earlier(heap[child]!, last)) break;
      heap[i] = heap[child]!;
      i = child;
    }
    heap[i] = last;
    return first;
  }
}
