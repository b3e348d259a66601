// One process of a fleet that takes its work from a BullMQ queue.
import { Redis } from 'ioredis';
import { createBullWorker } from '../../../src/queues/bullmq/index.ts';
import { defaultController } from '../../../src/index.ts';
import { shareThrough } from '../../../src/integrations/redis/index.ts';
import { closeOnSignal } from '../closing.ts';
import { callerOf } from './caller.ts';

const { redis, terms, lane, url, queue } = JSON.parse(process.argv[2]);
const [connection] = redis.nodes;
const client = new Redis(connection);
defaultController().on('warning', ({ code }) => console.log(code));
const shared = shareThrough(client, terms);
const worker = createBullWorker(queue, callerOf(url), { connection, concurrency: 20, ...lane, shared });
closeOnSignal(() => worker.close().finally(() => client.quit()));
