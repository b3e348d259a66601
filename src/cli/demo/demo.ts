import { setTimeout as sleep } from 'node:timers/promises';
import { createController } from '../../index.ts';
import { serve } from '../serve.ts';
import { backlogFor, capacityAt, ENTRANTS } from './plan.ts';
import { DemoRunner } from './runner.ts';
import { Screen } from './screen.ts';
import { type Services, startServices } from './services.ts';
import { introduction, results, type Standing } from './text.ts';

export interface DemoOptions {
  readonly seconds: number;
  readonly port: number;
}

/** An abort ends the run early, with the results so far. */
export async function runDemo({ seconds, port }: DemoOptions, signal: AbortSignal): Promise<void> {
  const screen = new Screen(process.stdout, seconds);
  const controller = createController();
  controller.on('warning', ({ message }) => screen.print([`warning: ${message}`]));
  const dashboard = await serve({ port, controller });
  let services: Services | undefined;
  let runners: DemoRunner[] = [];
  try {
    screen.print(introduction(seconds, dashboard.url));
    services = await startServices();
    const { urls } = services;
    runners = ENTRANTS.map((entrant, i) => new DemoRunner({ ...entrant, controller }, urls[i]!));
    await Promise.all(runners.map((runner) => runner.warmUp()));
    if (!signal.aborted) await race(runners, services, screen, seconds, signal);
  } catch (error) {
    // A signal to the process group can end the services too, and that is no fault.
    if (!signal.aborted) throw error;
  } finally {
    await Promise.all(runners.map((runner) => runner.stop()));
    await Promise.all([services?.stop(), dashboard.close(), controller.close()]);
  }
}

async function race(
  runners: DemoRunner[],
  services: Services,
  screen: Screen,
  seconds: number,
  stop: AbortSignal,
): Promise<void> {
  const signal = AbortSignal.any([stop, services.ended]);
  for (const runner of runners) runner.submit(backlogFor(seconds));
  const startedAt = performance.now();

  for (let second = 1; second <= seconds; second++) {
    const capacity = capacityAt(second - 1, seconds);
    services.resize(capacity);
    await sleep(Math.max(0, startedAt + 1000 * second - performance.now()), undefined, { signal }).catch(() => {});
    if (stop.aborted) break;
    services.ended.throwIfAborted();
    screen.show({ second, capacity, standings: runners.map(standingOf) });
  }

  const totals = runners.map(({ limiter, scorecard }) => ({ name: limiter.snapshot().name, ...scorecard.total() }));
  screen.print(results(totals, (performance.now() - startedAt) / 1000, seconds));
}

function standingOf({ limiter, scorecard }: DemoRunner): Standing {
  const { completed, failed } = scorecard;
  return { lane: limiter.snapshot(), lastSecond: scorecard.lap(), completed, failed };
}
