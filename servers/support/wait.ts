import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  /** Default 120,000: generous, because the machine may be busy. */
  timeoutMs?: number;
  /** Default 50. */
  intervalMs?: number;
  /** Ends the wait early, with its reason. */
  signal?: AbortSignal;
}

/** Resolves with the first truthy result. A condition that throws counts as not yet true. */
export async function waitUntil<T>(
  what: string,
  condition: () => T | Promise<T>,
  { timeoutMs = 120_000, intervalMs = 50, signal }: WaitOptions = {},
): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs;
  let cause: unknown;
  do {
    signal?.throwIfAborted();
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(intervalMs);
  } while (performance.now() < deadline);
  throw new Error(`Gave up after ${timeoutMs} ms waiting until ${what}.`, { cause });
}
