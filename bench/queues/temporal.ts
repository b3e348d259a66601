import { setTimeout as sleep } from 'node:timers/promises';
import { createTemporalTuner } from 'flyball/temporal';
import { loadTemporal, startTemporal } from '../../servers/temporal.ts';
import { type Fill, type Handle, noOp, type Rig, range, type Stop } from './rig.ts';

const IN_WORKFLOW = 100;
/** Scheduling goes on after a workflow's start has been answered. */
const SCHEDULING_MS = 3;
/** High, since the server shares the machine that the resource-based tuner watches. */
const TARGETS = { targetCpuUsage: 0.95, targetMemoryUsage: 0.9 };

export async function startRig(): Promise<Rig> {
  const server = await startTemporal();
  const { NativeConnection, Worker } = loadTemporal(server.folder, 'worker');
  const connection = await NativeConnection.connect({ address: server.address });
  let serial = 0;
  const fillWith =
    (limits: object = {}): Fill =>
    async (jobs) => {
      const taskQueue = `bench-${serial++}`;
      for (let left = jobs; left > 0; left -= IN_WORKFLOW) {
        await server.fanOut(range(Math.min(left, IN_WORKFLOW)), { taskQueue, startToCloseTimeout: 60_000 });
      }
      await sleep(SCHEDULING_MS * jobs);
      const create = (work: Handle, options: object) =>
        Worker.create({ connection, taskQueue, activities: { work }, ...limits, ...options });
      async function run(work: Handle, options: object): Promise<Stop> {
        const worker = await create(work, options);
        const running = worker.run();
        return () => (worker.shutdown(), running);
      }
      return {
        incumbent: (concurrency, handle) => run(handle, { maxConcurrentActivityTaskExecutions: concurrency }),
        adaptive: (minimumSlots, handle) =>
          run(handle, { tuner: { tunerOptions: TARGETS, activityTaskSlotOptions: { minimumSlots } } }),
        async ours(lane, handle) {
          const tuner = createTemporalTuner(lane);
          const running = tuner.run(await create(handle, tuner.workerOptions));
          return () => tuner.close().then(() => running);
        },
      };
    };
  const fill = fillWith();
  const slow = { jobs: 100, concurrency: 10, ms: (): number => 200 };
  return {
    cases: {
      'no-op, 10 at once': { fill, jobs: 200, concurrency: 10, ms: noOp },
      '200 ms, 10 at once': { fill, ...slow },
      '200 ms, 30 a second for the worker': { fill: fillWith({ maxActivitiesPerSecond: 30 }), ...slow, jobs: 80 },
      '200 ms, 30 a second for the task queue': {
        fill: fillWith({ maxTaskQueueActivitiesPerSecond: 30 }),
        ...slow,
        jobs: 80,
      },
    },
    changing: { fill, callMs: 1000 },
    stop: () => connection.close().then(() => server.stop()),
  };
}
