import { createWorker, type QueueServer, type Source } from 'flyball/worker';
import { createController } from 'flyball';
import { sampler } from './built.ts';
import { SimulatedClock } from './clock.ts';

const MINUTE_MS = 60_000;
const BURST = 20;

export interface Day {
  readonly jobs: number;
  /** Live heap after each hour. */
  readonly heapMb: number[];
  /** What must be zero once the controller has closed. */
  readonly counters: Record<string, number>;
}

/** Workers on a virtual clock. Each minute one queue gets a burst; some polls, handlers and reports fail. */
export async function simulateDay(queues: number): Promise<Day> {
  const clock = new SimulatedClock();
  const controller = createController({ clock, sampler });
  controller.on('warning', () => {});
  const depths = Array.from({ length: queues }, () => 0);
  const server: QueueServer = { backlogs: async () => Object.fromEntries(depths.entries()) };
  let [added, reported, calls] = [0, 0, 0];
  const sometimesFail = (): void => {
    if (++calls % 97 === 0) throw new Error('A passing fault.');
  };

  const sourceOf = (queue: number): Source<number> => ({
    server,
    queue: String(queue),
    async poll({ count, waitMs }) {
      sometimesFail();
      await clock.sleep(depths[queue] === 0 ? waitMs : 5);
      const depth = depths[queue] ?? 0;
      depths[queue] = Math.max(0, depth - count);
      return Array.from({ length: Math.min(count, depth) }, (_, index) => index);
    },
    async report() {
      sometimesFail();
      reported++;
    },
    renew: async () => {},
    renewEveryMs: 500,
  });
  const handler = (job: number): Promise<void> => clock.sleep(200 + 50 * job).then(sometimesFail);
  const workers = depths.map((_, queue) =>
    createWorker({ controller, mode: 'enforce', source: sourceOf(queue), handler }),
  );

  const heapMb = [];
  for (let minute = 1; minute <= 24 * 60; minute++) {
    depths[minute % queues] = (depths[minute % queues] ?? 0) + BURST;
    added += BURST;
    await clock.advance(MINUTE_MS);
    if (minute % 60 > 0) continue;
    gc?.();
    heapMb.push(process.memoryUsage().heapUsed / 2 ** 20);
  }
  await Promise.all([controller.close(), clock.advance(MINUTE_MS)]);

  const { used, anomalies } = controller.snapshot();
  const sum = (key: 'inFlight' | 'reserved' | 'waiting'): number =>
    workers.reduce((total, worker) => total + worker.snapshot()[key], 0);
  const slots = { inFlight: sum('inFlight'), reserved: sum('reserved'), waiting: sum('waiting'), used };
  const counters = { ...slots, anomalies, timers: clock.pending, unreported: added - reported };
  return { jobs: added, heapMb, counters };
}
