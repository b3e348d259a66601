// A worker for a queue of your own. Two queues share one process, and each finds its own limit.
//
//   node examples/worker.js
import { setTimeout as sleep } from 'node:timers/promises';
import { createWorker } from 'flyball/worker';

// A stand-in for a queue server. A real source would make a request in each method.
function queueOf(length) {
  const jobs = Array.from({ length }, (_, id) => ({ id }));
  return {
    done: 0,
    async poll({ count }) {
      await sleep(2);
      return jobs.splice(0, count);
    },
    async report(job, result) {
      if (!result.ok) console.log(`Job ${job.id} failed: ${result.error.message}`);
      this.done++;
    },
    backlog: async () => jobs.length,
  };
}

// A downstream that slows down beyond 24 calls at once.
let calls = 0;
async function crowdedService() {
  await sleep(40 * Math.max(1, ++calls / 24));
  calls--;
}

const queues = { invoices: queueOf(3000), emails: queueOf(2000) };
const workers = [
  createWorker({ name: 'invoices', mode: 'enforce', source: queues.invoices, handler: crowdedService }),
  createWorker({
    name: 'emails',
    mode: 'enforce',
    source: queues.emails,
    handler: (_job, task) => sleep(200, undefined, { signal: task.signal }),
  }),
];

while (queues.invoices.done + queues.emails.done < 5000) {
  await sleep(1000);
  const lines = workers.map((worker) => {
    const { name, limit, waiting, boundBy } = worker.snapshot();
    return `${name}: limit ${limit}, ${waiting} waiting, bound by ${boundBy}`;
  });
  console.log(lines.join(' | '));
}

await Promise.all(workers.map((worker) => worker.close({ timeoutMs: 5000 })));
console.log('All 5000 jobs were reported.');
