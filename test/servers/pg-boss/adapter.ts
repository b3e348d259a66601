import { startBoss } from '../../../servers/pg-boss.ts';
import { workPgBoss } from '../../../src/queues/pg-boss/index.ts';

export async function startWorker({ version, connection, queue }, handle, lane) {
  const boss = await startBoss(version, { ...connection, supervise: false });
  const worker = workPgBoss(boss, queue, { pollingIntervalSeconds: 0.5, ...lane }, ([job]) => handle(job.data.id));
  return { ...worker, disconnect: () => boss.stop() };
}

export async function startNative({ version, connection, queue }, handle, { concurrency }) {
  const boss = await startBoss(version, { ...connection, supervise: false });
  const options = { pollingIntervalSeconds: 0.5 };
  for (let count = 0; count < concurrency; count++) await boss.work(queue, options, ([job]) => handle(job.data.id));
  return { close: () => boss.stop({ graceful: false }) };
}
