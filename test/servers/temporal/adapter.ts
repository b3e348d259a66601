import { loadTemporal } from '../../../servers/temporal.ts';
import { createTemporalTuner } from '../../../src/queues/temporal/index.ts';

export async function startWorker({ folder, address, taskQueue }, handle, lane) {
  const { NativeConnection, Worker } = loadTemporal(folder, 'worker');
  const connection = await NativeConnection.connect({ address });
  const tuner = createTemporalTuner(lane);
  const worker = await Worker.create({ connection, taskQueue, activities: { work: handle }, ...tuner.workerOptions });
  const running = tuner.run(worker);
  return { ...tuner, disconnect: () => running.then(() => connection.close()) };
}

export async function startNative({ folder, address, taskQueue }, handle, { concurrency }) {
  const { NativeConnection, Worker } = loadTemporal(folder, 'worker');
  const connection = await NativeConnection.connect({ address });
  const options = { taskQueue, activities: { work: handle }, maxConcurrentActivityTaskExecutions: concurrency };
  const worker = await Worker.create({ connection, ...options });
  const running = worker.run();
  return {
    close: () => worker.getState() === 'RUNNING' && worker.shutdown(),
    disconnect: () => running.then(() => connection.close()),
  };
}
