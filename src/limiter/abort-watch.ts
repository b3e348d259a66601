/** Listens once to each signal, however many calls share it: Node's own listener list is linear and warns past ten. */
export class AbortWatch<Item> {
  readonly #bySignal = new Map<AbortSignal, Set<Item>>();
  readonly #listener: (event: Event) => void;

  constructor(onAbort: (item: Item, reason: unknown) => void) {
    this.#listener = (event) => {
      const signal = event.target as AbortSignal;
      for (const item of this.#bySignal.get(signal) ?? []) onAbort(item, signal.reason);
    };
  }

  add(signal: AbortSignal, item: Item): void {
    const items = this.#bySignal.get(signal);
    if (items) {
      items.add(item);
      return;
    }
    this.#bySignal.set(signal, new Set([item]));
    signal.addEventListener('abort', this.#listener);
  }

  delete(signal: AbortSignal, item: Item): void {
    const items = this.#bySignal.get(signal);
    if (!items?.delete(item) || items.size > 0) return;
    this.#bySignal.delete(signal);
    signal.removeEventListener('abort', this.#listener);
  }
}
