import {
  type CloseOptions,
  type CloseReport,
  type Controller,
  type ControllerChanges,
  type ControllerEvents,
  type ControllerSnapshot,
  drainAll,
  Events,
  type ControllerInternals,
  internalsOf,
  type Listener,
} from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';
import { sum } from '../../support/numbers.ts';
import { systemClock } from '../../support/clock.ts';

/** All the controllers that a module creates, seen and closed as one. */
export class ControllerGroup implements Controller {
  readonly #events = new Events(() => systemClock.now());
  /** Only events that someone listens to are passed on, since a `task` listener costs something on every task. */
  readonly #forwarded = new Set<keyof ControllerEvents>();
  #controllers: ControllerInternals[] = [];
  #closed = false;

  adopt(controller: Controller): void {
    const internals = internalsOf(controller);
    this.#controllers = [...this.#open(), internals];
    for (const name of this.#forwarded) this.#forward(internals, name);
    // The default controller is made anew after it closes, and must not take on work then.
    if (this.#closed) void internals.close();
  }

  on<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): () => void {
    if (!this.#forwarded.has(name)) for (const internals of this.#controllers) this.#forward(internals, name);
    this.#forwarded.add(name);
    return this.#events.on(name, listener);
  }

  off<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): void {
    this.#events.off(name, listener);
  }

  update(changes: ControllerChanges): void {
    for (const internals of this.#open()) internals.update(changes);
  }

  /** Puts a warning that is already logged on the dashboard and in the metrics. */
  noteWarning(warning: Notice): void {
    this.#events.emit('warned', warning);
  }

  snapshot(): ControllerSnapshot {
    const all = this.#open().map((internals) => internals.snapshot());
    const reading = all.find(({ cpu }) => cpu !== undefined);
    return {
      capacity: sum(all, ({ capacity }) => capacity),
      used: sum(all, ({ used }) => used),
      anomalies: sum(all, ({ anomalies }) => anomalies),
      paused: all.some(({ paused }) => paused),
      cpu: reading?.cpu,
      heap: reading?.heap,
      memory: reading?.memory,
      lanes: all.flatMap(({ lanes }) => lanes),
      // Lanes of two controllers can share a pool.
      pools: [...new Map(all.flatMap(({ pools }) => pools.map((pool) => [pool.name, pool] as const))).values()],
    };
  }

  /** One drain over all of them, since a worker of one may call a limiter of another. */
  async close(options: CloseOptions = {}): Promise<CloseReport> {
    try {
      return await drainAll(systemClock, () => this.#controllers.flatMap((internals) => internals.feeders()), options);
    } finally {
      this.#closed = true;
      await Promise.all(this.#controllers.map((internals) => internals.close({ timeoutMs: 0 })));
    }
  }

  #open(): ControllerInternals[] {
    return this.#controllers.filter(({ closed }) => !closed);
  }

  #forward(internals: ControllerInternals, name: keyof ControllerEvents): void {
    internals.on(name, (event) => this.#events.emit(name, event));
  }
}
