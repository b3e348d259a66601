// Workers for contract.test.ts: one that is busy, and one that waits in a long poll.
import { setTimeout as sleep } from 'node:timers/promises';
import { runConductorWorkers } from '../../../src/queues/conductor/index.ts';
import { closeOnSignal } from '../closing.ts';

const { taskDefName, ...options } = JSON.parse(process.argv[2]);
const execute = () => sleep(200).then(() => console.log('ready'));
const workers = runConductorWorkers({
  ...options,
  concurrency: 1,
  workers: [taskDefName, `${taskDefName}_idle`].map((name) => ({ taskDefName: name, execute })),
});
closeOnSignal(() => workers.close({ timeoutMs: 100 }));
