export interface Linked<Item> {
  previous: Item | undefined;
  next: Item | undefined;
}

/** A first-in, first-out list whose items carry their own links: every operation is O(1) and allocates nothing. */
export class LinkedList<Item extends Linked<Item>> {
  first: Item | undefined = undefined;
  last: Item | undefined = undefined;
  size = 0;

  push(item: Item): void {
    const last = this.last;
    item.previous = last;
    if (last === undefined) this.first = item;
    else last.next = item;
    this.last = item;
    this.size++;
  }

  unshift(item: Item): void {
    const { first } = this;
    item.next = first;
    if (first === undefined) this.last = item;
    else first.previous = item;
    this.first = item;
    this.size++;
  }

  /** For an item that is in this list or in none. */
  has(item: Item): boolean {
    return item.previous !== undefined || this.first === item;
  }

  remove(item: Item): void {
    const { previous, next } = item;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    item.previous = undefined;
    item.next = undefined;
    this.size--;
  }

  toArray(): Item[] {
    const items: Item[] = [];
    for (let item = this.first; item !== undefined; item = item.next) items.push(item);
    return items;
  }
}
