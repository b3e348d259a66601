// A job that runs for 20 s every five minutes, in a new process each time, on simulated time.
import { createController, createLimiter, type LearnedState, type LimiterOptions } from '../../src/index.ts';
import { Downstream, type Service } from '../simulator/downstream.ts';
import { createRandom } from '../simulator/random.ts';
import { Timeline } from '../simulator/timeline.ts';

const RUN_MS = 20_000;
const EVERY_MS = 300_000;
const BACKLOG = 1100;

export interface Run {
  readonly rows: number;
  readonly failed: number;
  /** Latency over the unloaded latency. */
  readonly stretch: number;
  readonly learned: LearnedState;
}

export async function runJob(service: Service, options: LimiterOptions, seed: number, turn = 0): Promise<Run> {
  const timeline = new Timeline();
  const downstream = new Downstream(timeline, createRandom(1000 * seed + turn));
  downstream.become(service);
  const clock = {
    now: () => timeline.now,
    wall: () => 1.8e12 + 777 * seed + turn * EVERY_MS + timeline.now,
    after: (ms: number, action: () => void) => timeline.after(ms, action),
  };
  const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  // A run ends by stopping time with calls still waiting, which is rightly reported as a stall.
  controller.on('warning', ({ code, message }) => code === 'FLYBALL_STALLED' || console.warn(message));
  const limiter = createLimiter({ ...options, controller });
  const sum = { rows: 0, failed: 0, tookMs: 0, ownMs: 0 };

  async function work(): Promise<void> {
    while (timeline.now < RUN_MS) {
      try {
        const { tookMs, ownMs } = await limiter.run(() => downstream.call());
        [sum.rows, sum.tookMs, sum.ownMs] = [sum.rows + 1, sum.tookMs + tookMs, sum.ownMs + ownMs];
      } catch {
        sum.failed++;
      }
    }
  }
  for (let count = 0; count < BACKLOG; count++) void work();
  await timeline.runUntil(RUN_MS, () => false);
  return { rows: sum.rows, failed: sum.failed, stretch: sum.tookMs / sum.ownMs, learned: limiter.learned() };
}

/** One run for each service, each from what the one before it learned. */
export async function runInTurn(services: readonly Service[], seed: number): Promise<Run[]> {
  const runs: Run[] = [];
  for (const [turn, service] of services.entries()) {
    runs.push(await runJob(service, { mode: 'enforce', learned: runs.at(-1)?.learned }, seed, turn));
  }
  return runs;
}
