import { startBoss } from '../../../servers/pg-boss.ts';
import { workPgBoss } from '../../../src/queues/pg-boss/index.ts';

export async function startWorker({ version, connection, queue }, handle, lane) {
  const boss = await startBoss(version, { ...connection, supervise: false });
  const worker = workPgBoss(boss, queue, { pollingIntervalSeconds: 0.5, ...lane }, ([job]) => handle(job.data.id));
  return { close: worker.close, disconnect: () => boss.stop() };
}
