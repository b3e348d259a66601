// Runs one contender through one scenario. The same seed gives the same run on any machine.
import type { Clock } from '../../src/support/clock.ts';
import { Downstream } from './downstream.ts';
import { createRandom } from './random.ts';
import { phasesOf, type Scenario } from './scenarios.ts';
import { scorePhase, type Tally } from './score.ts';
import { Timeline } from './timeline.ts';

/** A contender that makes this many calls is spinning on failures, and scores 0. */
const CALL_BUDGET = 1_500_000;

export interface Gate {
  run(task: () => Promise<void>): Promise<unknown>;
  limit(): number;
}

/** Makes the limiter of one instance. */
export type Contender = (settings: { clock: Clock; start: number; max: number }) => Gate;

/** Called each simulated second, with each instance's limit and the phase's totals so far. */
export type Trace = (second: number, limits: number[], tally: Readonly<Tally>) => void;

export interface Result {
  readonly score: number;
  /** Latency over the unloaded latency. */
  readonly stretch: number;
  readonly failedShare: number;
  /** The rule that was broken, if any. */
  readonly foul: string | undefined;
}

interface Instance {
  readonly gate: Gate;
  /** Successes in this phase. */
  done: number;
  submit(): void;
  refill(): void;
}

const emptyTally = (): Tally => ({ ok: 0, failed: 0, tookMs: 0, ownMs: 0 });

export async function trial(contender: Contender, scenario: Scenario, seed: number, trace?: Trace): Promise<Result> {
  const { start = 16, max = 1000, skewMs = 20 } = scenario;
  const timeline = new Timeline();
  const random = createRandom(seed);
  const downstream = new Downstream(timeline, random);
  const epoch = 1.8e12 + Math.floor(random.uniform() * 1e9);
  const instances: Instance[] = [];
  let phase = scenario.phases[0];
  let tally = emptyTally();
  let calls = 0;
  let foul: string | undefined;

  function createClock(): Clock {
    const booted = timeline.now - random.uniform() * 1e4;
    const skew = (random.uniform() * 2 - 1) * skewMs;
    return {
      now: () => timeline.now - booted,
      wall: () => epoch + skew + timeline.now,
      after: (ms, action) => timeline.after(ms, action),
    };
  }

  function createInstance(): Instance {
    const instance = { gate: contender({ clock: createClock(), start, max }), done: 0, submit, refill };
    let [submitted, started, ended, settled] = [0, 0, 0, 0];

    function submit(): void {
      const turn = submitted++;
      const arrivedAt = phase.arrivals ? timeline.now : undefined;
      instance.gate.run(() => call(turn, arrivedAt)).then(settle, settle);
    }
    function call(turn: number, arrivedAt: number | undefined): Promise<void> {
      calls++;
      if (turn !== started++) foul ??= 'a task ran twice, out of turn or not at all';
      if (started - ended > max) foul ??= 'more tasks ran than the ceiling allows';
      const waitedMs = arrivedAt === undefined ? 0 : timeline.now - arrivedAt;
      return downstream.call().then(({ tookMs, ownMs }) => {
        ended++;
        instance.done++;
        tally.ok++;
        tally.tookMs += waitedMs + tookMs;
        tally.ownMs += ownMs;
      }, failed);
    }
    function failed(error: unknown): never {
      ended++;
      tally.failed++;
      throw error;
    }
    function settle(): void {
      if (++settled > ended) foul ??= 'run() settled before its task did';
      refill();
    }
    function refill(): void {
      while (!foul && !phase.arrivals && submitted - settled < max + 100) submit();
    }
    return instance;
  }

  function arrive(perSecond: number, during = phase): void {
    timeline.after(random.exponential(1000 / perSecond), () => {
      if (phase !== during) return;
      instances[Math.floor(random.uniform() * instances.length)]!.submit();
      arrive(perSecond);
    });
  }

  function report(to: Trace): void {
    const limits = instances.map(({ gate }) => gate.limit());
    to(timeline.now / 1000, limits, tally);
    timeline.after(1000, () => report(to));
  }

  const sum = { seconds: 0, logScore: 0, ...emptyTally() };
  for (phase of phasesOf(scenario)) {
    tally = emptyTally();
    downstream.become(phase);
    while (instances.length < (phase.instances ?? 1)) instances.push(createInstance());
    if (trace && timeline.now === 0) report(trace);
    for (const instance of instances) {
      instance.done = 0;
      instance.refill();
    }
    if (phase.arrivals) arrive(phase.arrivals);
    await timeline.runUntil(timeline.now + phase.seconds * 1000, () => foul !== undefined || calls > CALL_BUDGET);
    if (calls > CALL_BUDGET) foul ??= 'it spun on failures';

    for (const key of ['ok', 'failed', 'tookMs', 'ownMs'] as const) sum[key] += tally[key];
    const doneByInstance = instances.map(({ done }) => done);
    sum.seconds += phase.seconds;
    sum.logScore += phase.seconds * Math.log(scorePhase(phase, tally, doneByInstance, max));
  }
  return {
    score: foul ? 0 : Math.exp(sum.logScore / sum.seconds),
    stretch: sum.tookMs / sum.ownMs,
    failedShare: sum.failed / (sum.ok + sum.failed),
    foul,
  };
}
