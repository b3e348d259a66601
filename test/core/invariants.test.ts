import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Budget } from '../../src/support/budget.ts';
import { createWorld, httpError, stillLaw } from '../support/world.ts';

const lanes = fc.array(
  fc.record({
    mode: fc.constantFrom('fixed', 'observe', 'enforce', 'enforce'),
    concurrency: fc.integer({ min: 1, max: 6 }),
    rate: fc.constantFrom(undefined, undefined, 50),
    timeoutMs: fc.constantFrom(undefined, 120),
    connections: fc.integer({ min: 0, max: 3 }),
    advice: fc.array(fc.integer({ min: -2, max: 14 }), { minLength: 1, maxLength: 6 }),
  }),
  { minLength: 1, maxLength: 6 },
);

const steps = fc.array(
  fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({
        lane: fc.nat(),
        calls: fc.integer({ min: 1, max: 8 }),
        ms: fc.nat(200),
        end: fc.constantFrom('ok', 'ok', 'throw', 'busy'),
        abortAfter: fc.option(fc.nat(100)),
      }),
    },
    { weight: 3, arbitrary: fc.record({ advance: fc.nat(400) }) },
    {
      weight: 1,
      arbitrary: fc.record({
        reading: fc.record({ cpu: fc.constantFrom(0.1, 0.99), heap: fc.constantFrom(0.1, 0.8, 0.99) }),
      }),
    },
  ),
  { maxLength: 40, size: 'max' },
);

const POOL_SIZE = 7;

test('under any schedule, bounds hold, order is kept, all work settles and every counter returns to zero', async () => {
  const property = fc.asyncProperty(
    lanes,
    steps,
    fc.integer({ min: 1, max: 12 }),
    async (specs, schedule, maxCapacity) => {
      const { clock, controller, limiter, reading, decisions } = createWorld({ maxCapacity });
      controller.on('decision', () => expect.unreachable('a throwing listener'));
      const budget = new Budget(POOL_SIZE);
      const faults = [];
      let [connections, unsettled] = [0, 0];

      const states = specs.map(({ connections: connectionsPerTask, advice, ...options }) => {
        let turn = 0;
        const law = () => ({ record: () => ({ limit: advice[turn++ % advice.length], reason: 'scripted' }) });
        const join = ({ concurrency }) => ({ concurrency, leave() {} });
        const pool = connectionsPerTask ? { budget, connectionsPerTask, join, snapshot: () => ({}) } : undefined;
        const lane = limiter({ ...options, pool, ...(options.mode !== 'fixed' && { law, maxConcurrency: 10 }) });
        return {
          lane,
          options,
          connectionsPerTask,
          first: lane.snapshot().limit,
          running: 0,
          submitted: 0,
          lastStarted: -1,
        };
      });

      function submit(state, { ms, end, abortAfter }) {
        const ticket = state.submitted++;
        const abort = new AbortController();
        if (abortAfter !== null) clock.after(abortAfter, () => abort.abort());
        async function task({ signal }) {
          const { limit } = state.lane.snapshot();
          if (++state.running > limit) faults.push('started above the limit');
          if (limit > (state.options.mode === 'enforce' ? 10 : state.options.concurrency))
            faults.push('passed the ceiling');
          if (ticket <= state.lastStarted) faults.push('started out of turn');
          if ((connections += state.connectionsPerTask) > POOL_SIZE) faults.push('overdrew the pool');
          state.lastStarted = ticket;
          await clock.sleep(ms);
          if (signal.aborted && abortAfter === null && !state.options.timeoutMs)
            faults.push('running work was cancelled');
          state.running--;
          connections -= state.connectionsPerTask;
          if (end !== 'ok') throw httpError(end === 'busy' ? 429 : 400, { 'retry-after': '0.05' });
        }
        unsettled++;
        const done = () => unsettled--;
        state.lane.run(task, { signal: abort.signal }).then(done, done);
      }

      for (const step of schedule) {
        if (step.reading) Object.assign(reading, step.reading);
        else if (step.calls)
          for (let count = 0; count < step.calls; count++) submit(states[step.lane % states.length], step);
        else await clock.advance(step.advance);
        // Each limiter may take one slot beyond capacity, and keep one while it waits for the pool.
        expect(controller.snapshot().used).toBeLessThanOrEqual(maxCapacity + 2 * states.length);
      }
      for (let second = 0; second < 100 && unsettled > 0; second++) await clock.advance(1000);
      await clock.advance(1000);

      expect({ faults, unsettled, pool: budget.used, alive: clock.keepingAlive }).toEqual({
        faults: [],
        unsettled: 0,
        pool: 0,
        alive: 0,
      });
      expect(controller.snapshot()).toMatchObject({ used: 0, anomalies: 0 });
      for (const { lane, first } of states) {
        const { name, limit, inFlight, reserved, waiting } = lane.snapshot();
        expect([inFlight, reserved, waiting]).toEqual([0, 0, 0]);
        // The decisions account for every change of limit.
        const applied = decisions.filter((decision) => decision.lane === name && decision.applied);
        expect([...applied.map(({ from }) => from), limit]).toEqual([first, ...applied.map(({ to }) => to)]);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

const features = fc.record({
  mode: fc.constantFrom('fixed', 'observe', 'enforce', 'enforce'),
  concurrency: fc.integer({ min: 1, max: 4 }),
  rate: fc.constantFrom(undefined, undefined, 40),
  timeoutMs: fc.constantFrom(undefined, 120),
  maxWaiting: fc.constantFrom(undefined, 0, 5),
  maxWaitMs: fc.constantFrom(undefined, 150),
  quotas: fc.constantFrom(undefined, undefined, [{ limit: 10, perMs: 300, unit: 'tokens' }]),
  giveUpAfterMs: fc.constantFrom(undefined, 100),
  retry: fc.constantFrom(undefined, { attempts: 3, baseMs: 20 }, { attempts: 3, baseMs: 20, maxElapsedMs: 150 }),
  connections: fc.integer({ min: 0, max: 3 }),
});

const call = fc.record({
  count: fc.integer({ min: 1, max: 6 }),
  ms: fc.nat(200),
  status: fc.constantFrom(200, 200, 500, 503, 429),
  priority: fc.constantFrom(undefined, -1, 3),
  tenant: fc.constantFrom(undefined, 'a', 'b'),
  maxWaitMs: fc.constantFrom(undefined, undefined, 0, 40),
  abort: fc.option(fc.record({ after: fc.nat(150), name: fc.constantFrom('AbortError', 'TimeoutError') }), { freq: 2 }),
  cost: fc.constantFrom(undefined, { tokens: 1 }, { tokens: 9 }),
  callsInward: fc.boolean(),
});

const change = fc.record({ concurrency: fc.integer({ min: 1, max: 6 }), rate: fc.constantFrom(Infinity, 25) });

const acts = fc.array(
  fc.record({
    lane: fc.nat(),
    act: fc.oneof(
      { weight: 12, arbitrary: fc.record({ call }) },
      { weight: 8, arbitrary: fc.record({ advance: fc.nat(200) }) },
      { weight: 2, arbitrary: fc.record({ update: change }) },
      { weight: 4, arbitrary: fc.record({ method: fc.constantFrom('pause', 'resume', 'resume') }) },
      { weight: 1, arbitrary: fc.record({ closeWithinMs: fc.nat(100) }) },
    ),
  }),
  { maxLength: 50, size: 'max' },
);

test('with any mix of features, nothing is lost, nothing runs twice and no gate is left taken', async () => {
  const laneSpecs = fc.array(features, { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(laneSpecs, acts, fc.option(fc.nat(5)), async (specs, schedule, spare) => {
    const { clock, controller, limiter, warnings } = createWorld(spare === null ? {} : { maxCapacity: 1 + spare });
    const budget = new Budget(POOL_SIZE);
    const join = ({ concurrency }) => ({ concurrency, leave() {} });
    const inner = limiter({ mode: 'enforce', law: stillLaw });
    const states = specs.map(({ connections, ...options }) => {
      const pool = connections ? { budget, connectionsPerTask: connections, join, snapshot: () => ({}) } : undefined;
      return { lane: limiter({ ...options, pool }), options, paused: false, closed: false, shed: 0 };
    });
    const faults = [];
    let unsettled = 0;

    function submit(state, { ms, status, abort, callsInward, priority, tenant, maxWaitMs, cost }) {
      const aborter = new AbortController();
      if (abort) clock.after(abort.after, () => aborter.abort(new DOMException('stop', abort.name)));
      let [runs, isSettled] = [0, false];
      async function task() {
        if (isSettled) faults.push('ran after it was settled');
        if (
          ++runs >
          (status === 503 || status === 429 || ms >= 120 || callsInward ? (state.options.retry?.attempts ?? 1) : 1)
        )
          faults.push('ran too often');
        if (state.paused && !state.closed) faults.push('started in a pause');
        if (budget.used > POOL_SIZE) faults.push('overdrew the pool');
        await (callsInward ? clock.sleep(1).then(() => inner.run(() => clock.sleep(ms))) : clock.sleep(ms));
        if (status !== 200) throw httpError(status, status === 429 ? { 'retry-after': '0.05' } : {});
      }
      const settled = (error) => {
        [isSettled, unsettled] = [true, unsettled - 1];
        if (error === undefined && runs === 0) faults.push('resolved without running');
        if (/QUEUE_FULL|WAIT_TOO_LONG|OUTAGE/.test(error?.code)) state.shed++;
      };
      unsettled++;
      state.lane.run(task, { signal: aborter.signal, priority, tenant, maxWaitMs, cost }).then(settled, settled);
    }

    for (const { lane, act } of schedule) {
      const state = states[lane % states.length];
      if (act.call) for (let count = 0; count < act.call.count; count++) submit(state, act.call);
      else if (act.advance !== undefined) await clock.advance(act.advance);
      else if (act.method) {
        state.paused = act.method === 'pause';
        state.lane[act.method]();
      } else if (act.update) {
        if (!state.closed) state.lane.update(act.update);
      } else {
        state.closed = true;
        void state.lane.close({ timeoutMs: act.closeWithinMs });
      }
    }
    let idle = 0;
    for (const state of states) {
      state.paused = false;
      state.lane.resume();
      void state.lane.idle().then(() => idle++);
    }
    const isBusy = () =>
      unsettled > 0 || [inner, ...states.map(({ lane }) => lane)].some((lane) => lane.snapshot().inFlight > 0);
    for (let seconds = 0; seconds < 3600 && isBusy(); seconds += 5) await clock.advance(5000);
    await clock.advance(1000);

    const left = { faults, unsettled, idle, pool: budget.used, cap: controller.governor.cap?.budget.used ?? 0 };
    expect(left).toEqual({ faults: [], unsettled: 0, idle: states.length, pool: 0, cap: 0 });
    expect({ ...controller.snapshot(), alive: clock.keepingAlive }).toMatchObject({ used: 0, anomalies: 0, alive: 0 });
    expect(warnings.map(({ code }) => code)).not.toContain('FLYBALL_CAPACITY_PASSED');
    for (const state of states) {
      const { inFlight, reserved, waiting, retrying, shed } = state.lane.snapshot();
      expect([inFlight, reserved, waiting, retrying]).toEqual([0, 0, 0, 0]);
      expect(shed.queueFull + shed.waitTooLong + shed.outage).toBe(state.shed);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('nested limiters never deadlock on capacity, even in a memory pause', async () => {
  const property = fc.asyncProperty(
    fc.integer({ min: 2, max: 5 }),
    fc.integer({ min: 1, max: 4 }),
    fc.boolean(),
    async (depth, maxCapacity, full) => {
      const { clock, limiter, reading } = createWorld({ maxCapacity });
      if (full) reading.heap = 0.99;
      const chain = Array.from({ length: depth }, () => limiter({ mode: 'enforce' }));
      const descend = (level) => (level === depth ? clock.sleep(10) : chain[level].run(() => descend(level + 1)));
      let done = 0;
      for (let count = 0; count < 30; count++) void descend(0).then(() => done++);
      await clock.advance(1000);
      expect(done).toBe(30);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
