// Measures one contender on one workload, in a process of its own so that none inherits another's heap or JIT state.
import { contenders, type Job, type Run } from './contenders.ts';
import { liveBytes } from './live-bytes.ts';

const LIMIT = 100;
const noop: Job = async () => {};
const row: Job = async () => ({ id: 1, name: 'row' });

async function looping(run: Run, tasks: number, producers: number, job = noop): Promise<void> {
  let left = tasks;
  const produce = async (): Promise<void> => {
    while (left-- > 0) await run(job);
  };
  await Promise.all(Array.from({ length: producers }, produce));
}

const workloads: Record<string, (run: Run, tasks: number) => Promise<unknown>> = {
  steady100: (run, tasks) => looping(run, tasks, LIMIT),
  steady200: (run, tasks) => looping(run, tasks, 2 * LIMIT),
  objects100: (run, tasks) => looping(run, tasks, LIMIT, row),
  objects200: (run, tasks) => looping(run, tasks, 2 * LIMIT, row),
  burst: (run, tasks) => Promise.all(Array.from({ length: tasks }, () => run(noop))),
};

async function bytesPerWaiting(run: Run, tasks: number): Promise<number> {
  let open = (): void => {};
  const gate = new Promise<void>((resolve) => (open = resolve));
  const blocked: Job = () => gate;
  const promises = Array.from<Promise<unknown> | undefined>({ length: tasks });
  const before = liveBytes();
  for (let index = 0; index < tasks; index++) promises[index] = run(blocked);
  await new Promise(setImmediate);
  const bytes = (liveBytes() - before) / tasks;
  open();
  for (const promise of promises) await promise;
  return bytes;
}

async function nsPerTask(make: () => Run, workload: (typeof workloads)[string], tasks: number): Promise<number> {
  await workload(make(), 20_000);
  const run = make();
  liveBytes();
  await new Promise(setImmediate);
  const start = performance.now();
  await workload(run, tasks);
  return ((performance.now() - start) * 1e6) / tasks;
}

const [name = '', measure = '', tasks] = process.argv.slice(2);
const contender = contenders[name];
if (!contender) throw new Error(`No contender is named "${name}".`);
const workload = workloads[measure];
console.log(
  await (workload
    ? nsPerTask(() => contender(LIMIT), workload, Number(tasks))
    : bytesPerWaiting(contender(LIMIT), Number(tasks))),
);
