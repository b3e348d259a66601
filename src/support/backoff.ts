export interface Backoff {
  readonly baseMs: number;
  readonly maxMs: number;
}

/** The wait after `failures` failures in a row: it doubles, and half of it is jitter so that clients spread out. */
export function backoffMs(failures: number, { baseMs, maxMs }: Backoff, random: () => number): number {
  const span = Math.min(maxMs, baseMs * 2 ** Math.min(failures - 1, 64));
  return (span * (1 + random())) / 2;
}
