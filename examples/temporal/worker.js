// An ordinary Temporal worker whose activities find their own concurrency. It needs `temporal server start-dev`,
// and `npm install @temporalio/worker @temporalio/workflow @temporalio/client`.
//
//   node examples/temporal/worker.js           with Temporal on 127.0.0.1:7233
//   TEMPORAL_ADDRESS=127.0.0.1:7234 node examples/temporal/worker.js
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { createTemporalTuner } from 'flyball/temporal';

const address = process.env.TEMPORAL_ADDRESS ?? '127.0.0.1:7233';
const taskQueue = `flyball-example-${randomUUID()}`;
const connection = await NativeConnection.connect({ address });

const tuner = createTemporalTuner({ name: 'images', concurrency: 10, mode: 'enforce' });
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
  activities: { resize: (id) => sleep(200 + (id % 50)) },
  // Was: maxConcurrentActivityTaskExecutions: 10
  ...tuner.workerOptions,
});
const running = tuner.run(worker);

const progress = setInterval(() => {
  const { outcomes, limit, boundBy } = tuner.snapshot();
  console.log(`${outcomes.success} resized, limit ${limit}, bound by ${boundBy}`);
}, 500);
const client = new Client({ connection: await Connection.connect({ address }) });
const count = await client.workflow.execute('resizeAll', { taskQueue, workflowId: taskQueue, args: [100] });
console.log(`Resized ${count} images.`);

clearInterval(progress);
await tuner.close();
await running;
await Promise.all([connection.close(), client.connection.close()]);
