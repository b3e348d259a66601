import type { ControllerInternals, LaneOptions } from '../../core/index.ts';
import { Backlogs, type ReadDepths } from './backlogs.ts';
import { WorkerGroup } from './group.ts';
import { Standby } from './standby.ts';
import { type QueueServer, serverOf, type Source } from './source.ts';

const DEFAULT_MAX_STANDBY = 16;
const UNNAMED_SERVER: QueueServer = {};

interface ServerState {
  readonly standby: Standby;
  readonly backlogs: Backlogs | undefined;
}

/** What the workers of one controller share. */
export class WorkerRegistry {
  static readonly #registries = new WeakMap<ControllerInternals, WorkerRegistry>();
  readonly #internals: ControllerInternals;
  readonly #groups = new Map<string, WorkerGroup>();
  readonly #servers = new WeakMap<QueueServer, ServerState>();

  private constructor(internals: ControllerInternals) {
    this.#internals = internals;
  }

  static of(internals: ControllerInternals): WorkerRegistry {
    const registry = WorkerRegistry.#registries.get(internals) ?? new WorkerRegistry(internals);
    WorkerRegistry.#registries.set(internals, registry);
    return registry;
  }

  /** A queue's name, numbered if need be. Programs start several workers on one queue to run more at once. */
  freeName(queue: string): string {
    let name = queue;
    for (let serial = 2; this.#groups.has(name); serial++) name = `${queue}-${serial}`;
    return name;
  }

  groupFor(options: LaneOptions): WorkerGroup {
    const { name } = options;
    if (name === undefined) return new WorkerGroup(this.#internals, options, () => {});
    const open = this.#groups.get(name);
    open?.checkJoining(options);
    const group = open ?? new WorkerGroup(this.#internals, options, () => this.#groups.delete(name));
    this.#groups.set(name, group);
    return group;
  }

  stateFor(source: Pick<Source<never>, 'server' | 'backlog' | 'backlogEveryMs'>): ServerState {
    const server = serverOf(source) ?? UNNAMED_SERVER;
    const { clock } = this.#internals;
    const state = this.#servers.get(server) ?? {
      standby: new Standby(server.maxStandby ?? DEFAULT_MAX_STANDBY),
      backlogs: server.backlogs && new Backlogs(clock, server.backlogs.bind(server)),
    };
    this.#servers.set(server, state);
    if (state.backlogs || !source.backlog) return state;
    const read: ReadDepths = async ([queue = '']) => ({ [queue]: await source.backlog?.() });
    return { ...state, backlogs: new Backlogs(clock, read, source.backlogEveryMs) };
  }
}
