// A worker that finishes some jobs and then hangs with every slot full, until it is killed.
import { createBullWorker } from '../../../src/queues/bullmq/index.ts';

const [queue, options] = JSON.parse(process.argv[2]);
createBullWorker(queue, async ({ data }) => (data.index < 20 ? 'doomed' : new Promise(() => {})), options);
