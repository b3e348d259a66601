import { Line, type Tenant, type Waiter } from './line.ts';
import { Turns } from './turns.ts';

/** Where an item stands among the others. */
export interface Rank {
  /** Higher goes first. Default 0. */
  readonly priority?: number | undefined;
  /** Tenants of one priority take turns. Calls with no tenant count as one more. */
  readonly tenant?: Tenant | undefined;
}

/**
 * Items that wait for a slot: by priority, then by turns between tenants, then first in, first out.
 * Every operation is O(1) or O(log n). Until it meets a priority or a tenant, it is one linked list.
 */
export class WaitQueue<Item extends Waiter<Item>> {
  size = 0;
  readonly #plain = new Line<Item>(0, undefined);
  #turns: Turns<Item> | undefined = undefined;

  get first(): Item | undefined {
    return this.#turns === undefined ? this.#plain.first : this.#turns.next?.first;
  }

  /** An item that comes back gives a `place`, lowest for the one that first came earliest, and keeps it. */
  add(item: Item, rank: Rank, place?: number): void {
    const line = this.#lineFor(rank);
    line.add(item, place);
    this.size++;
    this.#turns?.update(line, 1, false);
  }

  /** `served` says that its tenant has had a turn. */
  remove(item: Item, served: boolean): void {
    const { line } = item;
    if (line === undefined) return;
    line.remove(item);
    this.size--;
    this.#turns?.update(line, -1, served);
  }

  /** No more than the number of items that would go before a new one. */
  leastAhead(rank: Rank): number {
    return this.#turnsFor(rank)?.leastAhead(rank.priority ?? 0, rank.tenant) ?? this.size;
  }

  /** The item that should give way to a new one when there is no room for both, if any should. */
  displacedBy(rank: Rank): Item | undefined {
    const worst = this.#turnsFor(rank)?.leastDeserving;
    if (worst === undefined) return undefined;
    const own = this.#lineFor(rank);
    const givesWay = worst.priority === own.priority ? worst.size > own.size + 1 : worst.priority < own.priority;
    return givesWay ? worst.newest : undefined;
  }

  #lineFor(rank: Rank): Line<Item> {
    const { priority = 0, tenant } = rank;
    if (priority === 0 && tenant === undefined) return this.#plain;
    return this.#turnsFor(rank)?.find(priority, tenant) ?? new Line(priority, tenant);
  }

  #turnsFor({ priority = 0, tenant }: Rank): Turns<Item> | undefined {
    if (this.#turns !== undefined || (priority === 0 && tenant === undefined)) return this.#turns;
    this.#turns = new Turns();
    if (this.size > 0) this.#turns.update(this.#plain, this.size, false);
    return this.#turns;
  }
}
