export const clamp = (value: number, low: number, high: number): number => Math.min(high, Math.max(low, value));

export const sum = <Item>(items: readonly Item[], of: (item: Item) => number): number =>
  items.reduce((total, item) => total + of(item), 0);

/**
 * How low a gamma variable of this shape falls, as a part of its mean, with the chance of so many normal deviations. A
 * Poisson count whose mean is that part of `shape` reaches `shape` with the same chance. It is Wilson and Hilferty's formula.
 */
export function lowQuantile(shape: number, deviations: number): number {
  return Math.max(0, 1 - 1 / 9 / shape - deviations / 3 / Math.sqrt(shape)) ** 3;
}
