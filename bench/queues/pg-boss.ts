import { workPgBoss } from 'flyball/pg-boss';
import { LATEST_PG_BOSS, startBoss } from '../../servers/pg-boss.ts';
import { startPostgres } from '../../servers/postgres.ts';
import { type Fill, type Handle, noOp, type Rig, range, steady } from './rig.ts';

interface Shape {
  readonly batchSize?: number;
  readonly groupConcurrency?: number;
  readonly policy?: string;
}

export async function startRig(): Promise<Rig> {
  const postgres = await startPostgres();
  const boss = await startBoss(LATEST_PG_BOSS, postgres.connection);
  let serial = 0;
  const fillWith =
    ({ policy = 'standard', ...shared }: Shape): Fill =>
    async (jobs) => {
      const name = `bench-${serial++}`;
      await boss.createQueue(name, { policy });
      const jobOf = (id: number): object => ({ singletonKey: `${id % 4}`, group: { id: `${id % 4}` } });
      await boss.insert(name, range(jobs).map(jobOf));
      await postgres.query('ANALYZE');
      const handlerOf = (handle: Handle) => (batch: unknown[]) => Promise.all(batch.map(handle)).then(() => {});
      const options = { ...shared, pollingIntervalSeconds: 0.5 };
      return {
        async incumbent(localConcurrency, handle) {
          // It bursts by a count that it caches, which is refreshed here by its own supervision and a new start.
          await boss.supervise(name);
          const own = await startBoss(LATEST_PG_BOSS, postgres.connection);
          const bursts = { burstWhenBatchFull: true, burstWhenReadyExceeds: 1 };
          await own.work(name, { ...options, ...bursts, localConcurrency }, handlerOf(handle));
          return () => own.stop({ graceful: false });
        },
        ours: async (lane, handle) => workPgBoss(boss, name, { ...options, ...lane }, handlerOf(handle)).close,
      };
    };
  const fill = fillWith({});
  return {
    cases: {
      'no-op, 10 at once': { fill, jobs: 1000, concurrency: 10, ms: noOp },
      'no-op, batches of 20, 4 at once': { fill: fillWith({ batchSize: 20 }), jobs: 6000, concurrency: 4, ms: noOp },
      '50 ms, 10 at once': { fill, jobs: 300, concurrency: 10, ms: steady },
      'singleton, 4 keys, 50 ms, 10 at once': {
        fill: fillWith({ policy: 'singleton' }),
        jobs: 100,
        concurrency: 10,
        ms: steady,
      },
      'groupConcurrency 2, 4 groups, 50 ms, 10 at once': {
        fill: fillWith({ groupConcurrency: 2 }),
        jobs: 200,
        concurrency: 10,
        ms: steady,
      },
    },
    changing: { fill, callMs: 250 },
    stop: () => boss.stop().then(() => postgres.stop()),
  };
}
