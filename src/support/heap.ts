/** An item's place in a heap. Only the heap changes it. */
export interface HeapNode<Item> {
  readonly item: Item;
  key: number;
  index: number;
}

/** A binary heap, least key first. Any item can be removed or moved in O(log n), by its node. */
export class Heap<Item> {
  readonly #nodes: HeapNode<Item>[] = [];

  get size(): number {
    return this.#nodes.length;
  }

  get top(): HeapNode<Item> | undefined {
    return this.#nodes[0];
  }

  push(item: Item, key: number): HeapNode<Item> {
    const node = { item, key, index: this.#nodes.length };
    this.#nodes.push(node);
    this.#place(node, node.index);
    return node;
  }

  remove(node: HeapNode<Item>): void {
    const last = this.#nodes.pop();
    if (last !== undefined && last !== node) this.#place(last, node.index);
  }

  move(node: HeapNode<Item>, key: number): void {
    node.key = key;
    this.#place(node, node.index);
  }

  /** Puts the node where it belongs, starting from a vacant index. */
  #place(node: HeapNode<Item>, vacant: number): void {
    const nodes = this.#nodes;
    let index = vacant;
    for (let other = this.#displaced(node.key, index); other !== undefined; other = this.#displaced(node.key, index)) {
      const next = other.index;
      nodes[index] = other;
      other.index = index;
      index = next;
    }
    nodes[index] = node;
    node.index = index;
  }

  /** The parent or child that would be out of order with `key` at `index`. */
  #displaced(key: number, index: number): HeapNode<Item> | undefined {
    const nodes = this.#nodes;
    const parent = index > 0 ? nodes[(index - 1) >> 1] : undefined;
    if (parent !== undefined && parent.key > key) return parent;
    const left = nodes[2 * index + 1];
    const right = nodes[2 * index + 2];
    const child = left !== undefined && right !== undefined && right.key < left.key ? right : left;
    return child !== undefined && child.key < key ? child : undefined;
  }
}
