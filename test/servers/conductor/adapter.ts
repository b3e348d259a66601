import { runConductorWorkers } from '../../../src/queues/conductor/index.ts';

export function startWorker({ serverUrl, taskDefName }, handle, lane) {
  const execute = ({ inputData }) => handle(inputData.value);
  return runConductorWorkers({ serverUrl, pollTimeout: 1000, workers: [{ taskDefName, execute }], ...lane });
}
