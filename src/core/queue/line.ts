import { Heap, type HeapNode } from '../../support/heap.ts';
import { type Linked, LinkedList } from '../../support/linked-list.ts';

export type Tenant = string | number;

export interface Waiter<Item extends Waiter<Item>> extends Linked<Item> {
  /** Set while it waits. */
  line: Line<Item> | undefined;
}

/** The items of one tenant at one priority, in the order in which they first came. */
export class Line<Item extends Waiter<Item>> implements Linked<Line<Item>> {
  // Its places among the lines of its priority.
  previous: Line<Item> | undefined = undefined;
  next: Line<Item> | undefined = undefined;
  byLength: HeapNode<Line<Item>> | undefined = undefined;
  readonly priority: number;
  readonly tenant: Tenant | undefined;
  size = 0;
  readonly #fresh = new LinkedList<Item>();
  /** Items that have had a turn and come back. They all came before any that has not. */
  #returned: { readonly heap: Heap<Item>; readonly nodes: Map<Item, HeapNode<Item>> } | undefined = undefined;

  constructor(priority: number, tenant: Tenant | undefined) {
    this.priority = priority;
    this.tenant = tenant;
  }

  get first(): Item | undefined {
    return this.#returned?.heap.top?.item ?? this.#fresh.first;
  }

  /** The item whose loss wastes least. */
  get newest(): Item | undefined {
    return this.#fresh.last ?? this.first;
  }

  /** `place` orders the items that come back. */
  add(item: Item, place: number | undefined): void {
    item.line = this;
    this.size++;
    if (place === undefined) return this.#fresh.push(item);
    this.#returned ??= { heap: new Heap(), nodes: new Map() };
    this.#returned.nodes.set(item, this.#returned.heap.push(item, place));
  }

  remove(item: Item): void {
    item.line = undefined;
    this.size--;
    const returned = this.#returned;
    const node = returned?.nodes.get(item);
    if (returned === undefined || node === undefined) return this.#fresh.remove(item);
    returned.nodes.delete(item);
    returned.heap.remove(node);
    if (returned.heap.size === 0) this.#returned = undefined;
  }
}
