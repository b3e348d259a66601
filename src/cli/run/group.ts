import {
  type CloseOptions,
  type CloseReport,
  type Controller,
  type ControllerChanges,
  type ControllerEvents,
  type ControllerSnapshot,
  drainAll,
  Events,
  type Hub,
  hubOf,
  type Listener,
} from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';
import { systemClock } from '../../support/clock.ts';

/** All the controllers that a module creates, seen and closed as one. */
export class ControllerGroup implements Controller {
  readonly #events = new Events(() => systemClock.now());
  /** Only events that someone listens to are passed on, since a `task` listener costs something on every task. */
  readonly #forwarded = new Set<keyof ControllerEvents>();
  #hubs: Hub[] = [];
  #closed = false;

  adopt(controller: Controller): void {
    const hub = hubOf(controller);
    this.#hubs = [...this.#open(), hub];
    for (const name of this.#forwarded) this.#forward(hub, name);
    // The default controller is made anew after it closes, and must not take on work then.
    if (this.#closed) void hub.close();
  }

  on<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): () => void {
    if (!this.#forwarded.has(name)) for (const hub of this.#hubs) this.#forward(hub, name);
    this.#forwarded.add(name);
    return this.#events.on(name, listener);
  }

  off<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): void {
    this.#events.off(name, listener);
  }

  update(changes: ControllerChanges): void {
    for (const hub of this.#open()) hub.update(changes);
  }

  /** Puts a warning that is already logged on the dashboard and in the metrics. */
  noteWarning(warning: Notice): void {
    this.#events.emit('warned', warning);
  }

  snapshot(): ControllerSnapshot {
    const all = this.#open().map((hub) => hub.snapshot());
    const sum = (key: 'capacity' | 'used' | 'anomalies'): number => all.reduce((total, one) => total + one[key], 0);
    const reading = all.find(({ cpu }) => cpu !== undefined);
    return {
      capacity: sum('capacity'),
      used: sum('used'),
      anomalies: sum('anomalies'),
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
      return await drainAll(systemClock, () => this.#hubs.flatMap((hub) => hub.feeders()), options);
    } finally {
      this.#closed = true;
      await Promise.all(this.#hubs.map((hub) => hub.close({ timeoutMs: 0 })));
    }
  }

  #open(): Hub[] {
    return this.#hubs.filter(({ closed }) => !closed);
  }

  #forward(hub: Hub, name: keyof ControllerEvents): void {
    hub.on(name, (event) => this.#events.emit(name, event));
  }
}
