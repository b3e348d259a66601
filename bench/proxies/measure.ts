// Works through an endless backlog behind real proxies. Each run has a proxy and a service of its own.
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { createController, createLimiter, type LimiterOptions } from '../../src/index.ts';
import type { Case } from './cases.ts';
import { startService } from './service.ts';

/** More than any limit allows at once, so that work always waits. */
const CALLERS = 1100;
/** No answer comes sooner, as over a real network. On loopback, refused callers would spin. */
export const ROUND_TRIP_MS = 50;

export const CONTENDERS = {
  enforce: () => ({ mode: 'enforce' }),
  unchanged: () => ({ concurrency: 16 }),
  tuned: ({ tuned }) => tuned,
} satisfies Record<string, (each: Case) => LimiterOptions>;

export type ContenderName = keyof typeof CONTENDERS;

export interface Entry {
  readonly name: string;
  readonly case: Case;
  readonly contender: ContenderName;
}

export interface Figures extends Entry {
  /** Successes a second, times the share that succeeded, over the most that can be had. */
  readonly score: number;
  readonly perSecond: number;
  readonly failedShare: number;
  /** Of the successes. */
  readonly meanMs: number;
}

export interface MeasureOptions {
  readonly seconds: number;
  readonly roundTripMs?: number;
  /** Hears each second how each `enforce` run stands. */
  readonly trace?: ((line: string) => void) | undefined;
}

async function drive(entry: Entry, url: string, options: MeasureOptions): Promise<Figures> {
  const { seconds, roundTripMs = ROUND_TRIP_MS, trace } = options;
  // This process holds every run's client and service, so its load says nothing about any one of them.
  const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const limiter = createLimiter({ controller, ...CONTENDERS[entry.contender](entry.case) });
  const pool = new Pool(url);
  const tally = { ok: 0, failed: 0, okMs: 0 };
  const state = { running: true };

  async function call(): Promise<unknown> {
    const startedAt = performance.now();
    const [response] = await Promise.all([pool.request({ method: 'GET', path: '/' }), sleep(roundTripMs)]);
    await response.body.dump();
    if (response.statusCode === 200) {
      tally.ok++;
      tally.okMs += performance.now() - startedAt;
    } else tally.failed++;
    return response;
  }
  async function caller(): Promise<void> {
    while (state.running) await limiter.run(call).catch(() => tally.failed++);
  }

  const startedAt = performance.now();
  const callers = Array.from({ length: CALLERS }, caller);
  for (let second = 1; second <= seconds; second++) {
    await sleep(Math.max(0, startedAt + 1000 * second - performance.now()));
    if (entry.contender !== 'enforce') continue;
    const { limit, boundBy, reason } = limiter.snapshot();
    trace?.(`${entry.name} ${second}s limit ${limit} ok ${tally.ok} failed ${tally.failed} ${boundBy}: ${reason}`);
  }
  const { ok, failed, okMs } = tally;
  state.running = false;
  await Promise.all([limiter.close({ timeoutMs: 1 }), pool.destroy(), ...callers]);
  await controller.close();

  const { perSecond, burst = 0, service } = entry.case;
  const most = (perSecond * seconds + burst) * (1 - (service.hangs ?? 0));
  const failedShare = failed / (ok + failed);
  const score = Math.min(1, (ok * (1 - failedShare)) / most);
  return { ...entry, score, perSecond: ok / seconds, failedShare, meanMs: okMs / ok };
}

/** Runs every contender on every case, all side by side. */
export async function measure(
  cases: Readonly<Record<string, Case>>,
  contenders: readonly ContenderName[],
  options: MeasureOptions,
): Promise<Figures[]> {
  const started: { stop(): unknown }[] = [];
  const runs: { entry: Entry; url: string }[] = [];
  try {
    for (const [name, each] of Object.entries(cases)) {
      for (const contender of contenders) {
        const service = await startService(each.service);
        started.push(service);
        const proxy = await each.startProxy(service.port);
        started.push(proxy);
        runs.push({ entry: { name, case: each, contender }, url: proxy.url });
      }
    }
    return await Promise.all(runs.map(({ entry, url }) => drive(entry, url, options)));
  } finally {
    for (const server of started.reverse()) await server.stop();
  }
}

export function summarize(figures: readonly Figures[], contender: ContenderName): { mean: number; lowest: number } {
  const scores = figures.filter((each) => each.contender === contender).map(({ score }) => score);
  return { mean: scores.reduce((a, b) => a + b) / scores.length, lowest: Math.min(...scores) };
}
