import type { Clock } from '../../support/clock.ts';
import { sum } from '../../support/numbers.ts';
import { within } from '../../support/within.ts';
import type { CloseOptions, CloseReport, Feeder } from '../feeder.ts';

export const sumReports = (reports: readonly CloseReport[]): CloseReport => ({
  running: sum(reports, ({ running }) => running),
  waiting: sum(reports, ({ waiting }) => waiting),
});

/** Closes feeders in an order that fails no accepted work: a task of one lane may still call into another. */
export async function drainAll(clock: Clock, open: () => Feeder[], { timeoutMs }: CloseOptions): Promise<CloseReport> {
  const deadline = clock.now() + (timeoutMs ?? Infinity);
  const left = (): CloseOptions => (timeoutMs === undefined ? {} : { timeoutMs: Math.max(0, deadline - clock.now()) });
  const closeAll = (feeders: Feeder[]): Promise<PromiseSettledResult<CloseReport>[]> =>
    Promise.allSettled(feeders.map((feeder) => feeder.close(left())));

  const fetchers = open().filter(({ fetches }) => fetches);
  const results = fetchers.length > 0 ? await closeAll(fetchers) : [];

  const busy = open().flatMap((feeder) => {
    const flushed = feeder.flush?.();
    return flushed ? [{ feeder, flushed }] : [];
  });
  // A limiter that is busy alone has no other lane's tasks to stay open for.
  const [alone] = busy.length === 1 ? busy : [];
  if (alone) results.push(...(await closeAll([alone.feeder])));
  else if (busy.length > 0) await within(clock, left().timeoutMs, Promise.all(busy.map(({ flushed }) => flushed)));
  results.push(...(await closeAll(open())));

  return sumReports(
    results.map((result) => {
      if (result.status === 'rejected') throw result.reason;
      return result.value;
    }),
  );
}
