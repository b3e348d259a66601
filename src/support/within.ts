import type { Clock } from './clock.ts';

/** Waits for a promise, but no longer than `timeoutMs`; says whether it came in time. */
export async function within(
  clock: Pick<Clock, 'after'>,
  timeoutMs: number | undefined,
  work: Promise<unknown>,
): Promise<boolean> {
  let cancel: (() => void) | undefined;
  const late = new Promise<boolean>((resolve) => {
    if (timeoutMs !== undefined && timeoutMs < Infinity) cancel = clock.after(timeoutMs, () => resolve(false));
  });
  try {
    return await Promise.race([work.then(() => true), late]);
  } finally {
    cancel?.();
  }
}

/** A clock whose timers keep no process alive. */
export const inBackground = (clock: Pick<Clock, 'after'>): Pick<Clock, 'after'> => ({
  after: (ms, action) => clock.after(ms, action, true),
});
