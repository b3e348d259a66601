import { Heap, type HeapNode } from '../../support/heap.ts';
import { LinkedList } from '../../support/linked-list.ts';
import type { Line, Tenant, Waiter } from './line.ts';

/** Calls of the highest priorities leave as fast as they come, so this many empty levels are kept for the next. */
const MOST_EMPTY_LEVELS = 32;

/** The lines of one priority. An empty one keeps its last seat. */
class PriorityLevel<Item extends Waiter<Item>> {
  size = 0;
  readonly priority: number;
  readonly seats = new Map<Tenant | undefined, Line<Item>>();
  readonly rotation = new LinkedList<Line<Item>>();
  readonly longest = new Heap<Line<Item>>();
  /** Its places among the levels, while it is not empty. */
  fromHighest: HeapNode<PriorityLevel<Item>> | undefined = undefined;
  fromLowest: HeapNode<PriorityLevel<Item>> | undefined = undefined;

  constructor(priority: number) {
    this.priority = priority;
  }

  seat(line: Line<Item>): void {
    line.byLength = this.longest.push(line, -line.size);
    this.seats.set(line.tenant, line);
    this.rotation.push(line);
  }

  unseat(line: Line<Item>): void {
    this.seats.delete(line.tenant);
    this.rotation.remove(line);
    this.longest.remove(line.byLength!);
  }
}

/** Says whose turn it is: the highest priority, and within it each tenant in rotation. */
export class Turns<Item extends Waiter<Item>> {
  readonly #levels = new Map<number, PriorityLevel<Item>>();
  readonly #highest = new Heap<PriorityLevel<Item>>();
  readonly #lowest = new Heap<PriorityLevel<Item>>();

  get next(): Line<Item> | undefined {
    return this.#highest.top?.item.rotation.first;
  }

  /** The longest line of the lowest priority. */
  get leastDeserving(): Line<Item> | undefined {
    return this.#lowest.top?.item.longest.top?.item;
  }

  find(priority: number, tenant: Tenant | undefined): Line<Item> | undefined {
    return this.#levels.get(priority)?.seats.get(tenant);
  }

  /** No more than the number of items that would go before a new one. */
  leastAhead(priority: number, tenant: Tenant | undefined): number {
    const top = this.#highest.top?.item;
    const higher = top !== undefined && top.priority > priority ? top.size : 0;
    const level = this.#levels.get(priority);
    if (!level?.size) return higher;
    return higher + level.seats.size + (this.find(priority, tenant)?.size ?? 1) - 1;
  }

  /** The line has grown or shrunk by `change`. `served` sends it to the back of the rotation. */
  update(line: Line<Item>, change: number, served: boolean): void {
    const level = this.#levels.get(line.priority) ?? this.#addLevel(line.priority);
    if (level.size === 0) this.#open(level, line);
    level.size += change;
    if (level.size === 0) return this.#close(level);
    if (!level.seats.has(line.tenant)) return level.seat(line);
    if (line.size === 0) return level.unseat(line);
    level.longest.move(line.byLength!, -line.size);
    if (!served) return;
    level.rotation.remove(line);
    level.rotation.push(line);
  }

  #addLevel(priority: number): PriorityLevel<Item> {
    const level = new PriorityLevel<Item>(priority);
    this.#levels.set(priority, level);
    return level;
  }

  #open(level: PriorityLevel<Item>, line: Line<Item>): void {
    const kept = level.rotation.first;
    if (kept !== undefined && kept !== line) level.unseat(kept);
    level.fromHighest = this.#highest.push(level, -level.priority);
    level.fromLowest = this.#lowest.push(level, level.priority);
  }

  #close(level: PriorityLevel<Item>): void {
    this.#highest.remove(level.fromHighest!);
    this.#lowest.remove(level.fromLowest!);
    if (this.#levels.size - this.#highest.size > MOST_EMPTY_LEVELS) this.#levels.delete(level.priority);
  }
}
