import { setTimeout as sleep } from 'node:timers/promises';
import type { Limiter } from 'flyball';

/** More than any limit allows at once, so that work always waits. */
const CALLERS = 1200;

export interface Part {
  readonly call: () => Promise<unknown>;
  readonly seconds: number;
}

export interface Figures {
  readonly perSecond: number;
  readonly meanMs: number;
}

/** Works through an endless backlog, one part after another, and gives each part's figures. Closes the limiter. */
export async function drive(limiter: Limiter, parts: readonly Part[]): Promise<Figures[]> {
  let current: Part | undefined = parts[0];
  let tally = { calls: 0, totalMs: 0 };

  async function task(): Promise<void> {
    const startedAt = performance.now();
    await current?.call();
    tally.calls++;
    tally.totalMs += performance.now() - startedAt;
  }
  async function caller(): Promise<void> {
    while (current) await limiter.run(task);
  }
  async function measure(): Promise<Figures[]> {
    const figures: Figures[] = [];
    for (current of parts) {
      tally = { calls: 0, totalMs: 0 };
      const startedAt = performance.now();
      await sleep(1000 * current.seconds);
      const perSecond = (1000 * tally.calls) / (performance.now() - startedAt);
      figures.push({ perSecond, meanMs: tally.totalMs / tally.calls });
    }
    current = undefined;
    return figures;
  }

  const [figures] = await Promise.all([measure(), ...Array.from({ length: CALLERS }, caller)]);
  await limiter.close();
  return figures;
}
