import { Heap, type HeapNode } from '../../support/heap.ts';
import { type Linked, LinkedList } from '../../support/linked-list.ts';
import type { Line, Tenant, Waiter } from './line.ts';

/** A line's place among those of its priority. */
class Seat<Item extends Waiter<Item>> implements Linked<Seat<Item>> {
  previous: Seat<Item> | undefined = undefined;
  next: Seat<Item> | undefined = undefined;
  readonly line: Line<Item>;
  readonly byLength: HeapNode<Line<Item>>;

  constructor(line: Line<Item>, longest: Heap<Line<Item>>) {
    this.line = line;
    this.byLength = longest.push(line, -line.size);
  }
}

/** The lines of one priority. */
class Level<Item extends Waiter<Item>> {
  size = 0;
  readonly priority: number;
  readonly seats = new Map<Tenant | undefined, Seat<Item>>();
  readonly rotation = new LinkedList<Seat<Item>>();
  readonly longest = new Heap<Line<Item>>();
  readonly fromHighest: HeapNode<Level<Item>>;
  readonly fromLowest: HeapNode<Level<Item>>;

  constructor(priority: number, highest: Heap<Level<Item>>, lowest: Heap<Level<Item>>) {
    this.priority = priority;
    this.fromHighest = highest.push(this, -priority);
    this.fromLowest = lowest.push(this, priority);
  }
}

/** Says whose turn it is: the highest priority, and within it each tenant in rotation. It keeps no empty line. */
export class Turns<Item extends Waiter<Item>> {
  readonly #levels = new Map<number, Level<Item>>();
  readonly #highest = new Heap<Level<Item>>();
  readonly #lowest = new Heap<Level<Item>>();

  get next(): Line<Item> | undefined {
    return this.#highest.top?.item.rotation.first?.line;
  }

  /** The longest line of the lowest priority. */
  get leastDeserving(): Line<Item> | undefined {
    return this.#lowest.top?.item.longest.top?.item;
  }

  find(priority: number, tenant: Tenant | undefined): Line<Item> | undefined {
    return this.#levels.get(priority)?.seats.get(tenant)?.line;
  }

  /** No more than the number of items that would go before a new one. */
  leastAhead(priority: number, tenant: Tenant | undefined): number {
    const top = this.#highest.top?.item;
    const higher = top !== undefined && top.priority > priority ? top.size : 0;
    const tenants = this.#levels.get(priority)?.seats.size ?? 0;
    return higher + tenants + (this.find(priority, tenant)?.size ?? 1) - 1;
  }

  /** The line has grown or shrunk by `change`. `served` sends it to the back of the rotation. */
  update(line: Line<Item>, change: number, served: boolean): void {
    const level = this.#levels.get(line.priority) ?? this.#openLevel(line.priority);
    level.size += change;
    const seat = level.seats.get(line.tenant);
    if (seat === undefined) {
      const added = new Seat(line, level.longest);
      level.seats.set(line.tenant, added);
      level.rotation.push(added);
    } else if (line.size > 0) {
      level.longest.move(seat.byLength, -line.size);
      if (!served) return;
      level.rotation.remove(seat);
      level.rotation.push(seat);
    } else if (level.size > 0) {
      level.seats.delete(line.tenant);
      level.rotation.remove(seat);
      level.longest.remove(seat.byLength);
    } else {
      this.#levels.delete(line.priority);
      this.#highest.remove(level.fromHighest);
      this.#lowest.remove(level.fromLowest);
    }
  }

  #openLevel(priority: number): Level<Item> {
    const level = new Level(priority, this.#highest, this.#lowest);
    this.#levels.set(priority, level);
    return level;
  }
}
