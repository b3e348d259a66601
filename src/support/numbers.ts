export const clamp = (value: number, low: number, high: number): number => Math.min(high, Math.max(low, value));

export const sum = <Item>(items: readonly Item[], of: (item: Item) => number): number =>
  items.reduce((total, item) => total + of(item), 0);
