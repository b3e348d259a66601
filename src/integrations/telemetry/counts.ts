/** What was added since `before`. Counts fall only when a new lane has taken the name, and then all of them are new. */
export function growthOf<Key extends string>(
  counts: Readonly<Record<Key, number>>,
  before: Readonly<Record<Key, number>> | undefined,
): Readonly<Record<Key, number>> {
  const added = (Object.keys(counts) as Key[]).map((key) => [key, counts[key] - (before?.[key] ?? 0)] as const);
  return added.some(([, count]) => count < 0) ? counts : (Object.fromEntries(added) as Record<Key, number>);
}

export function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
