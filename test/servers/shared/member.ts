// One process of a fleet: it calls the downstream as fast as its lane allows, and prints its warnings.
import { createLimiter, defaultController } from '../../../src/index.ts';
import { shareThrough } from '../../../src/integrations/redis/index.ts';
import { callerOf } from './caller.ts';
import { connect } from './connect.ts';

const { redis, terms, lane, url, tokens } = JSON.parse(process.argv[2]);
const { client, close } = await connect(redis);
defaultController().on('warning', ({ code }) => console.log(code));
const limiter = createLimiter({ concurrency: 50, ...lane, shared: shareThrough(client, terms) });

const call = callerOf(url);

let isStopping = false;
process.once('SIGTERM', () => (isStopping = true));
await Promise.all(
  Array.from({ length: 60 }, async () => {
    while (!isStopping) await limiter.run(call, { cost: tokens && { tokens } }).catch(() => {});
  }),
);
await limiter.close();
await close();
