import { loadTemporal } from '../../../servers/temporal.ts';
import { createTemporalTuner } from '../../../src/queues/temporal/index.ts';

export async function startWorker({ folder, address, taskQueue }, handle, lane) {
  const { NativeConnection, Worker } = loadTemporal(folder, 'worker');
  const connection = await NativeConnection.connect({ address });
  const tuner = createTemporalTuner(lane);
  const worker = await Worker.create({ connection, taskQueue, activities: { work: handle }, ...tuner.workerOptions });
  const running = tuner.run(worker);
  return { close: tuner.close, disconnect: () => running.then(() => connection.close()) };
}
