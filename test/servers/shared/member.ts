// One process of a fleet: it calls the downstream as fast as its lane allows, and prints its warnings.
import { Agent, get } from 'node:http';
import { createLimiter, defaultController } from '../../../src/index.ts';
import { shareThrough } from '../../../src/redis/index.ts';
import { connect } from './connect.ts';

const { redis, terms, lane, url, tokens } = JSON.parse(process.argv[2]);
const { client, close } = await connect(redis);
const agent = new Agent({ keepAlive: true });
defaultController().on('warning', ({ code }) => console.log(code));
const limiter = createLimiter({ concurrency: 50, ...lane, shared: shareThrough(client, terms) });

// The time is the start's own, since a quota is kept at the start, and a request may take any time to arrive.
const call = (task) =>
  new Promise((resolve, reject) => {
    const answered = (response) => {
      const { statusCode: status, headers } = response.resume();
      if (status === 200) resolve(task);
      else reject(Object.assign(new Error('refused'), { status, headers }));
    };
    get(`${url}?pid=${process.pid}&at=${Number(process.hrtime.bigint() / 1000n) / 1000}`, { agent }, answered).on(
      'error',
      reject,
    );
  });

let isStopping = false;
process.once('SIGTERM', () => (isStopping = true));
await Promise.all(
  Array.from({ length: 60 }, async () => {
    while (!isStopping) await limiter.run(call, { cost: tokens && { tokens } }).catch(() => {});
  }),
);
await limiter.close();
await close();
