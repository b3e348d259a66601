import fc from 'fast-check';
import { expect, it } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { never, poolOf, setUp, steerable } from './support.ts';

const queueShape = fc.record({
  mode: fc.constantFrom('fixed', 'observe', 'enforce', 'enforce'),
  concurrency: fc.integer({ min: 1, max: 8 }),
  latencyMs: fc.constantFrom(0, 3, 150, 1500),
  depth: fc.constantFrom('true', 'zero', 'huge', 'none'),
  faults: fc.constantFrom(0, 0.2),
  pooled: fc.boolean(),
  handsBack: fc.boolean(),
  twin: fc.boolean(),
});

const step = fc.record({
  action: fc.constantFrom('add', 'add', 'add', 'limit', 'pause', 'resume', 'fill', 'free'),
  queue: fc.nat(),
  amount: fc.integer({ min: 1, max: 12 }),
  thenMs: fc.constantFrom(0, 1, 40, 400, 3000),
});

const world = fc.record({
  seed: fc.nat(),
  capacity: fc.integer({ min: 1, max: 12 }),
  poolSize: fc.integer({ min: 1, max: 8 }),
  shapes: fc.array(queueShape, { minLength: 1, maxLength: 6 }),
  steps: fc.array(step, { minLength: 5, maxLength: 30 }),
  closeEarly: fc.boolean(),
});

async function play({ seed, capacity, poolSize, shapes, steps, closeEarly }) {
  const { clock, controller, queue, start, reading, finish } = setUp({ minCapacity: capacity, maxCapacity: capacity });
  const random = seededRandom(seed);
  const pool = poolOf(poolSize);
  const violations = [];
  const must = (holds, what) => holds || violations.push(`${what} at ${clock.now()}`);
  let connections = 0;

  const queues = shapes.map((shape, index) => {
    const { mode, latencyMs, faults } = shape;
    const pooled = shape.pooled && mode === 'enforce';
    const concurrency = Math.min(shape.concurrency, capacity, poolSize);
    const knob = steerable(concurrency);
    const inner = queue({}, latencyMs);
    const faulty = () => random() < faults;
    const source = {
      poll(request) {
        must(request.count >= 1 && request.count <= lane().reserved, 'asked for too many');
        must(mode !== 'enforce' || !controller.snapshot().paused, 'polled in a memory pause');
        if (faulty()) return random() < 0.2 ? never() : Promise.reject(new Error('down'));
        return inner.poll({ ...request, count: request.count + (faulty() ? 2 : 0) });
      },
      report: (job, result) => (faulty() ? Promise.reject(new Error('down')) : inner.report(job, result)),
      backlog: { true: async () => inner.jobs.length, zero: async () => 0, huge: async () => 1e9 }[shape.depth],
      handBack: shape.handsBack ? async (job) => (inner.out--, inner.jobs.push(job)) : undefined,
    };
    let draining = false;
    const handler = async () => {
      must(draining || lane().inFlight <= lane().limit, 'started above the limit');
      must(!pooled || ++connections <= poolSize, 'started without a connection');
      await clock.sleep(random() * 300);
      if (pooled) connections--;
    };
    const law = mode === 'fixed' ? undefined : knob.law;
    const options = { name: `q${index}`, mode, concurrency, law, pool: pooled ? pool : undefined };
    const open = () => start(source, { ...options, handler, requestTimeoutMs: 2000 });
    const workers = shape.twin ? [open(), open()] : [open()];
    const lane = workers[0].snapshot;
    return { inner, knob, workers, drain: () => (draining = true) };
  });

  for (const { action, queue: index, amount, thenMs } of steps) {
    const { inner, knob, workers } = queues[index % queues.length];
    if (action === 'add') inner.add(amount);
    else if (action === 'limit') knob.limit = amount;
    else if (action === 'fill' || action === 'free') reading.heap = action === 'fill' ? 0.97 : 0.1;
    else workers[0][action]();
    await clock.advance(thenMs);
  }
  reading.heap = 0.1;
  if (!closeEarly) {
    for (const { workers } of queues) workers[0].resume();
    const done = () => queues.every(({ inner }) => inner.reports.length === inner.serial);
    for (let second = 0; second < 900 && !done(); second++) await clock.advance(1000);
    must(done(), 'a queue starved');
  }
  for (const { drain } of queues) drain();
  expect(await finish(controller.close())).toEqual({ running: 0, waiting: 0 });

  expect(violations).toEqual([]);
  for (const { inner, workers } of queues) {
    const ids = [...inner.reports.map(({ job }) => job.id), ...inner.jobs.map(({ id }) => id)];
    expect(ids.sort((a, b) => a - b)).toEqual([...Array(inner.serial).keys()]);
    expect(workers[0].snapshot()).toMatchObject({ inFlight: 0, reserved: 0, waiting: 0 });
  }
  expect(controller.snapshot()).toMatchObject({ used: 0, anomalies: 0, lanes: [] });
  expect([pool.budget.used, pool.budget.busy, pool.budget.waiting, clock.keepingAlive]).toEqual([0, 0, 0, 0]);
}

it('keeps its invariants under any mix of faults, pauses and limits', async () => {
  await fc.assert(fc.asyncProperty(world, play), { seed: 1, numRuns: 100 });
}, 60_000);

it('leaves every counter at zero after a day', async () => {
  const { clock, controller, queue, start, finish, codes } = setUp();
  const sources = [queue({}, 5), queue({ renew: async () => {}, renewEveryMs: 200 })];
  const workers = sources.map((source) => start(source, { mode: 'enforce', handler: () => clock.sleep(300) }));
  for (let hour = 0; hour < 24; hour++) {
    for (const source of sources) source.add(100);
    await clock.advance(3_600_000);
  }
  expect(sources.map(({ reports }) => reports.length)).toEqual([2400, 2400]);
  expect(clock.pending).toBeLessThan(10);
  await finish(controller.close());
  for (const worker of workers) expect(worker.snapshot()).toMatchObject({ inFlight: 0, reserved: 0, waiting: 0 });
  expect(controller.snapshot()).toMatchObject({ used: 0, anomalies: 0 });
  expect([clock.pending, codes()]).toEqual([0, []]);
}, 60_000);
