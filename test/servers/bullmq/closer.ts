// A worker for closing.test.ts.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createBullWorker } from '../../../src/queues/bullmq/index.ts';
import { closeOnSignal } from '../closing.ts';

const { queue, work, ...options } = JSON.parse(process.argv[2]);
const processor = work === 'sandboxed' ? fileURLToPath(new URL('stuck.cjs', import.meta.url)) : () => sleep(20);
const worker = createBullWorker(queue, processor, { concurrency: 4, stalledInterval: 5000, ...options });
closeOnSignal(() => worker.close({ timeoutMs: 100 }));
worker.on('error', () => {});
const signs = { busy: 'completed', idle: 'drained', sandboxed: 'progress', unconnected: 'error' };
worker.once(signs[work], () => console.log('ready'));
