/** Works on `capacity` calls at once, and queues the rest. */
export function seats(capacity: number, work: () => Promise<unknown>): () => Promise<void> {
  const waiting: (() => void)[] = [];
  let free = capacity;
  return async () => {
    if (--free < 0) await new Promise<void>((resolve) => waiting.push(resolve));
    await work();
    free++;
    waiting.shift()?.();
  };
}
