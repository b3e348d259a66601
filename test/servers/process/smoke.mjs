// Runs on Node, Bun and Deno, and prints what happened as a line of JSON.
import { once } from 'node:events';
import { createServer } from 'node:http';
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import { createKeyedLimiter, createLimiter, defaultController } from 'flyball';
import { createFetch } from 'flyball/http';

const warnings = [];
defaultController().on('warning', ({ code }) => warnings.push(code));

async function mostAtOnce(run) {
  let [running, most] = [0, 0];
  async function task() {
    most = Math.max(most, ++running);
    await sleep(100);
    running--;
  }
  await Promise.all(Array.from({ length: 1000 }, (_, index) => run(task, index)));
  return most;
}

const law = () => ({ record: () => ({ limit: 100, reason: 'smoke' }) });
const limiter = createLimiter({ mode: 'enforce', concurrency: 4, law });
const keyed = createKeyedLimiter({ mode: 'enforce' });
const plainMost = await mostAtOnce((task) => limiter.run(task));
const { cpu } = defaultController().snapshot();
const keyedMost = await mostAtOnce((task, index) => keyed.run(index % 20, task));

const server = createServer((request, response) => response.end(request.url)).listen(0, '127.0.0.1');
await once(server, 'listening');
const fetch = createFetch({ mode: 'enforce' });
const get = async (_, index) => (await fetch(`http://127.0.0.1:${server.address().port}/${index}`)).text();
const bodies = await Promise.all(Array.from({ length: 50 }, get));

console.log(JSON.stringify({ plainMost, keyedMost, cpu, bodies, warnings }));
process.exit();
