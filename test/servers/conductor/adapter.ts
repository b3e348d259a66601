import { noopLogger, orkesConductorClient, TaskManager } from '@io-orkes/conductor-javascript';
import { runConductorWorkers } from '../../../src/queues/conductor/index.ts';

export function startWorker({ serverUrl, taskDefName }, handle, { cost, size, ...lane }) {
  const execute = ({ inputData }) => handle(inputData.value);
  return runConductorWorkers({
    serverUrl,
    pollTimeout: 1000,
    workers: [{ taskDefName, execute, cost, size }],
    ...lane,
  });
}

export async function startNative({ serverUrl, taskDefName }, handle, { concurrency }) {
  const execute = ({ inputData }) => handle(inputData.value).then(() => ({ status: 'COMPLETED' }));
  const client = await orkesConductorClient({ serverUrl });
  const manager = new TaskManager(client, [{ taskDefName, execute }], { logger: noopLogger, options: { concurrency } });
  manager.startPolling();
  return { close: () => manager.stopPolling() };
}
