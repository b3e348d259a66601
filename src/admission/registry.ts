/**
 * Open lanes by name, held weakly: people make a limiter per request and never close it, and that must not leak.
 * A lane with work is kept alive by that work.
 */
export class Registry<Item extends object> {
  readonly #items = new Map<string, WeakRef<Item>>();
  readonly #reaper = new FinalizationRegistry<string>((name) => {
    if (!this.has(name)) this.#items.delete(name);
  });

  has(name: string): boolean {
    return this.#items.get(name)?.deref() !== undefined;
  }

  add(name: string, item: Item): void {
    this.#items.set(name, new WeakRef(item));
    this.#reaper.register(item, name);
  }

  delete(name: string): void {
    this.#items.delete(name);
  }

  all(): Item[] {
    const items: Item[] = [];
    for (const reference of this.#items.values()) {
      const item = reference.deref();
      if (item !== undefined) items.push(item);
    }
    return items;
  }
}
