interface Place {
  readonly seat?: { leave(): void };
}

/**
 * Open lanes by name, held weakly: people make a limiter per request and never close it, and that must not leak.
 * A lane with work is kept alive by that work.
 */
export class LaneRegistry<Item extends object> {
  readonly #items = new Map<string, WeakRef<Item>>();
  readonly #reaper = new FinalizationRegistry<{ name: string; place: Place }>(({ name, place }) => {
    if (!this.has(name)) this.#items.delete(name);
    place.seat?.leave();
  });

  has(name: string): boolean {
    return this.get(name) !== undefined;
  }

  get(name: string): Item | undefined {
    return this.#items.get(name)?.deref();
  }

  /** The seat is given up if the item is collected without being deleted first. */
  add(name: string, item: Item, place: Place): void {
    this.#items.set(name, new WeakRef(item));
    this.#reaper.register(item, { name, place }, item);
  }

  delete(name: string): void {
    const item = this.get(name);
    if (item !== undefined) this.#reaper.unregister(item);
    this.#items.delete(name);
  }

  all(): Item[] {
    return Array.from(this.#items.values(), (item) => item.deref()).filter((item) => item !== undefined);
  }
}
