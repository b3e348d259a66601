import { Logger } from '@nestjs/common';
import {
  type CloseReport,
  type ControllerOptions,
  createDefaultController,
  type ControllerInternals,
  internalsOf,
  sumReports,
} from '../../core/index.ts';
import { checkOptions } from '../../support/option-checks.ts';
import { runConductorWorkers } from '../../queues/conductor/index.ts';
import { applyConfig, loadConfig } from '../config/index.ts';
import { createWorker } from '../../feeders/worker/index.ts';
import type { FoundWorkers } from './discovery.ts';
import { type FlyballModuleOptions, RULES } from './options.ts';

/** Kubernetes and ECS kill a process 30 s after SIGTERM. */
const DRAIN_TIMEOUT_MS = 25_000;

/** An application's controller and workers, from start to drain. */
export class Runtime {
  readonly internals: ControllerInternals;
  readonly #logger = new Logger('flyball');
  readonly #conductor: FlyballModuleOptions['conductor'];
  readonly #drainTimeoutMs: number;
  #deadline: number | undefined;
  #stopping: Promise<void> | undefined;

  constructor(options: FlyballModuleOptions) {
    checkOptions('FlyballModule', options, RULES);
    const { mode, config, conductor, drainTimeoutMs = DRAIN_TIMEOUT_MS, controllerOptions: own = {} } = options;
    const controllerOptions: ControllerOptions = {
      ...own,
      store: options.store ?? own.store,
      configureLane(name, given, controller) {
        const lane = { ...given, mode: given.mode ?? mode };
        return own.configureLane?.(name, lane, controller) ?? lane;
      },
    };
    // A Conductor worker's first limit depends on its mode.
    this.#conductor = { mode, ...conductor };
    this.#drainTimeoutMs = drainTimeoutMs;
    this.internals = internalsOf(
      config ? applyConfig(loadConfig(config), controllerOptions) : createDefaultController(controllerOptions),
    );
    this.internals.on('warning', ({ code, message }) => this.#logger.warn(`${message} [${code}]`));
    this.internals.on('notice', ({ message }) => this.#logger.log(message));
  }

  async start({ queue, conductor, adapter }: FoundWorkers): Promise<void> {
    const controller = this.internals;
    try {
      for (const options of queue) createWorker({ ...options, controller });
      if (conductor.length > 0) runConductorWorkers({ ...this.#conductor, workers: conductor, controller });
      for (const start of adapter) await start(controller);
    } catch (error) {
      // Those that did start would keep a failed application alive, and working.
      await this.close();
      throw error;
    }
  }

  /** Drains whatever fetches work. Limiters stay open, since the HTTP server still takes requests. */
  stopFetching(): Promise<void> {
    const fetchers = this.internals.feeders().filter(({ fetches }) => fetches);
    this.#stopping ??= Promise.all(fetchers.map((feeder) => feeder.close({ timeoutMs: this.#timeLeft() }))).then(
      (reports) => this.#report(sumReports(reports)),
    );
    return this.#stopping;
  }

  async close(): Promise<void> {
    this.#report(await this.internals.close({ timeoutMs: this.#timeLeft() }));
  }

  #timeLeft(): number {
    const now = this.internals.clock.now();
    this.#deadline ??= now + this.#drainTimeoutMs;
    return Math.max(0, this.#deadline - now);
  }

  #report({ running, waiting }: CloseReport): void {
    if (running + waiting === 0) return;
    this.#logger.error(`The drain timed out with ${running} running and ${waiting} not started. Raise drainTimeoutMs.`);
  }
}
