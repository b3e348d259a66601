import { capacitySettings } from '../../capacity/capacity-settings.ts';
import { seededRandom } from '../../support/random.ts';
import { type Clock, systemClock } from '../../support/clock.ts';
import type { Controller, ControllerChanges } from '../controller.ts';
import { type ControllerOptions, checkControllerOptions } from './options.ts';
import { drainAll } from './drain.ts';
import { FlyballError } from '../../support/errors.ts';
import { atOnce, checkOptions } from '../../support/option-checks.ts';
import { type ControllerEvents, Events, type Listener } from '../events.ts';
import { type CloseOptions, type CloseReport, checkCloseOptions, type Feeder } from '../feeder.ts';
import { ProcessMonitor } from '../../capacity/monitor.ts';
import { Governor } from '../../capacity/governor.ts';
import type { LaneHost, Membership } from '../lane/host.ts';
import { Lane } from '../lane/lane.ts';
import type { LaneChanges } from '../lane/changes.ts';
import {
  LANE_RULES,
  type LaneOptions,
  LEAST_BY_DEFAULT,
  MAY_IGNORE,
  type Mode,
  pickLaneOptions,
} from '../lane/options.ts';
import { CapacityCap } from '../../capacity/capacity-cap.ts';
import { StoreSync } from './store-sync.ts';
import { LaneMembership } from './membership.ts';
import { LaneRegistry } from './registry.ts';
import type { ControllerSnapshot } from '../snapshot.ts';

/** A lane whose options went through `configureLane`, which may have another answer later. */
export interface ConfiguredLane {
  readonly lane: Lane;
  /** The answer that the lane follows. */
  given: LaneOptions;
  readonly configure: () => LaneOptions;
}

/** Updates all the lanes, or throws and updates none. They are tried in order, since they may share a pool. */
export function updateTogether(steps: readonly (readonly [Lane, LaneChanges])[]): void {
  const undos: (() => void)[] = [];
  try {
    for (const [lane, changes] of steps) undos.push(lane.rehearse(changes));
  } finally {
    for (const undo of undos.toReversed()) undo();
  }
  for (const [lane, changes] of steps) lane.update(changes);
}

/** The controller, with the members that only flyball's own modules use. */
export class ControllerInternals implements Controller, LaneHost {
  readonly clock: Clock;
  readonly events: Events;
  readonly random: () => number;
  readonly governor: Governor;
  closed = false;
  readonly #lanes = new LaneRegistry<Lane>();
  readonly #configureLane: ControllerOptions['configureLane'];
  readonly #storeSync: StoreSync | undefined;
  readonly #configured = new WeakMap<Lane, ConfiguredLane>();
  #closing: Promise<CloseReport> | undefined = undefined;
  /** Set by `update`. It has the last word on every new lane. */
  #mode: Mode | undefined = undefined;
  #serial = 0;
  #anomalies = 0;

  constructor(options: ControllerOptions) {
    checkControllerOptions(options);
    const { clock = systemClock } = options;
    this.clock = clock;
    this.events = new Events(() => clock.now());
    // Repeatable under an injected clock, and different in every real process.
    this.random = seededRandom(clock.wall() + clock.now() * 1e6);
    this.#configureLane = options.configureLane;
    this.#storeSync = options.store && new StoreSync(options.store, clock, this.events);
    const adaptiveLanes = (): Lane[] => this.#lanes.all().filter(({ mode }) => mode !== 'fixed');
    this.governor = new Governor(
      capacitySettings(options),
      clock,
      this.events,
      ProcessMonitor.for(clock, options.sampler),
      adaptiveLanes,
      options.maxCapacity === undefined ? undefined : new CapacityCap(options.maxCapacity, clock, this.events),
    );
  }

  /** Options that are not a lane's are passed over. `kind` names a lane that has no name. */
  openLane(kind: string, options: LaneOptions, feeder: Feeder): Lane {
    const create = (name: string, membership: Membership): Lane => new Lane(name, membership, feeder, this);
    return this.openCustomLane(kind, options, feeder, (_name, given) => given, create);
  }

  /** `derive` turns the options, as `configureLane` left them, into those of the lane that `create` makes. */
  openCustomLane<Made extends Lane>(
    kind: string,
    options: LaneOptions,
    feeder: Feeder,
    derive: (name: string, given: LaneOptions) => LaneOptions,
    create: (name: string, membership: Membership) => Made,
  ): Made {
    // While it drains, running tasks may still make limiters.
    if (this.closed || (this.#closing && feeder.fetches)) {
      throw new FlyballError('FLYBALL_CLOSED', 'This controller is closed. Create another.');
    }
    const name = this.#freeName(kind, options.name);
    const own = pickLaneOptions(options);
    const configure = (): LaneOptions =>
      atOnce('configureLane', this.#configureLane?.(options.name ?? name, own, this)) ?? own;
    const given = configure();
    const membership = new LaneMembership(
      name,
      derive(name, {
        ...given,
        ...(LEAST_BY_DEFAULT in options && { [LEAST_BY_DEFAULT]: true }),
        ...(this.#mode && { mode: this.#mode, [MAY_IGNORE]: true }),
      }),
      this,
    );
    try {
      this.governor.admit(membership.settings.mode, membership.settings.concurrency);
      const lane = create(name, membership);
      this.#lanes.add(name, lane, membership.place);
      if (this.#configureLane) this.#configured.set(lane, { lane, given, configure });
      const learned = given.learned ?? undefined;
      if (learned !== undefined) lane.learning.recall(learned);
      lane.gates.shared?.open();
      if (options.name) this.#storeSync?.keep(lane, options.name, learned !== undefined);
      return lane;
    } catch (error) {
      membership.leave();
      throw error;
    }
  }

  update(changes: ControllerChanges): void {
    checkOptions('update', changes, { mode: LANE_RULES.mode });
    const { mode } = changes;
    if (mode === undefined) return;
    updateTogether(this.#lanes.all().map((lane) => [lane, { mode }]));
    this.#mode = mode;
  }

  modeChanged(name: string): void {
    const lane = this.#lanes.get(name);
    if (lane) this.#storeSync?.modeChanged(lane);
  }

  forget(name: string): void {
    const lane = this.#lanes.get(name);
    this.#lanes.delete(name);
    if (lane) this.#storeSync?.closed(lane);
  }

  configuredLanes(): ConfiguredLane[] {
    return this.#lanes.all().flatMap((lane) => this.#configured.get(lane) ?? []);
  }

  feeders(): Feeder[] {
    return this.#lanes.all().map(({ feeder }) => feeder);
  }

  reportAnomaly(lane: string): void {
    this.#anomalies++;
    const message = `A slot counter of "${lane}" would have gone negative and was clamped. This is a bug in flyball.`;
    this.events.warnSparingly({ code: 'FLYBALL_COUNTER_ANOMALY', lane, message });
  }

  on<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): () => void {
    return this.events.on(name, listener);
  }

  off<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): void {
    this.events.off(name, listener);
  }

  snapshot(): ControllerSnapshot {
    const lanes = this.#lanes.all();
    const links = new Map(lanes.flatMap(({ settings: { pool } }) => (pool ? [[pool.budget, pool] as const] : [])));
    return {
      ...this.governor.snapshot(),
      anomalies: this.#anomalies,
      lanes: lanes.map((lane) => lane.snapshot()),
      pools: [...links.values()].map((link) => link.snapshot()),
    };
  }

  async close(options: CloseOptions = {}): Promise<CloseReport> {
    checkCloseOptions(options);
    const open = (): Feeder[] => this.feeders();
    // A later close may have less patience than the first, which reports the outcome.
    if (this.#closing && options.timeoutMs !== undefined) drainAll(this.clock, open, options).catch(() => {});
    this.#closing ??= drainAll(this.clock, open, options).finally(() => {
      this.closed = true;
      this.governor.close();
      return this.#storeSync?.close();
    });
    return this.#closing;
  }

  #freeName(kind: string, wanted: string | undefined): string {
    if (wanted !== undefined && !this.#lanes.has(wanted)) return wanted;
    let name: string;
    do name = `${wanted ?? kind}-${++this.#serial}`;
    while (this.#lanes.has(name));
    if (wanted !== undefined) {
      const message = `A lane named "${wanted}" is already open, so this one is "${name}" and has a limit of its own. To share a limit, share the limiter.`;
      this.events.warnSparingly({ code: 'FLYBALL_DUPLICATE_NAME', lane: wanted, message });
    }
    return name;
  }
}
