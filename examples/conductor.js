// Runs 200 workflows on a Conductor server, with workers that are given no concurrency.
// It registers the tasks example_price and example_charge, and the workflow example_order.
//
//   CONDUCTOR_SERVER_URL=http://localhost:8080 node examples/conductor.js
import { setTimeout as sleep } from 'node:timers/promises';
import { defaultController } from 'flyball';
import { runConductorWorkers } from 'flyball/conductor';

const ORDERS = 200;
const api = process.env.CONDUCTOR_SERVER_URL?.replace(/(\/api)?\/?$/, '/api');
if (!api) {
  console.error('Set CONDUCTOR_SERVER_URL to a Conductor OSS server, such as http://localhost:8080.');
  process.exit(1);
}

async function send(method, path, body) {
  const request = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(api + path, request);
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path} got ${response.status}: ${text}`);
}

const ownerEmail = 'orders@example.com';
const step = (name, inputParameters) => ({ name, taskReferenceName: name, type: 'SIMPLE', inputParameters });
const tasks = [
  step('example_price', { items: '${workflow.input.items}' }),
  step('example_charge', { cents: '${example_price.output.cents}' }),
];
const definitions = tasks.map(({ name }) => ({ name, ownerEmail }));
await send('POST', '/metadata/taskdefs', definitions);
await send('PUT', '/metadata/workflow', [{ name: 'example_order', version: 1, schemaVersion: 2, ownerEmail, tasks }]);
for (let items = 1; items <= ORDERS; items++)
  await send('POST', '/workflow', { name: 'example_order', input: { items } });

defaultController().on('decision', ({ lane, from, to, reason }) => {
  if (from !== to) console.log(`${lane} ${from} -> ${to}: ${reason}`);
});

let charged = 0;
const workers = runConductorWorkers({
  mode: 'enforce',
  workers: [
    {
      taskDefName: 'example_price',
      execute: ({ inputData }) => ({ status: 'COMPLETED', outputData: { cents: inputData.items * 250 } }),
    },
    {
      taskDefName: 'example_charge',
      async execute({ inputData }, { log, signal }) {
        await sleep(1000, undefined, { signal });
        log(`Charged ${inputData.cents} cents.`);
        if (++charged === ORDERS) void stop();
        return { status: 'COMPLETED' };
      },
    },
  ],
});

// The library handles no signals. Closing lets running tasks finish and report.
async function stop() {
  await workers.close({ timeoutMs: 30_000 });
  console.log(`Charged ${charged} orders.`);
}
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void stop());
