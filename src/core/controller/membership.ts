import { badOption } from '../../support/option-checks.ts';
import type { LaneHost, Membership } from '../lane/host.ts';
import { applyChanges, FIRST_LIMIT, type LaneChanges, type RevisedOptions } from '../lane/changes.ts';
import { type LaneOptions, type LaneSettings, resolveLaneSettings } from '../lane/options.ts';
import type { PoolSeat } from '../pool-link.ts';

type MembershipHost = LaneHost & { forget(lane: string): void };

/** Fits a lane's options to its controller and its pool: when it opens, and in the same way at each update. */
export class LaneMembership implements Membership {
  settings!: LaneSettings;
  /** It refers to no lane, so that the seat at the pool can be given up after a dropped lane is collected. */
  readonly place: { seat?: PoolSeat } = {};
  readonly #name: string;
  readonly #host: MembershipHost;
  #given!: LaneOptions;

  constructor(name: string, given: LaneOptions, host: MembershipHost) {
    this.#name = name;
    this.#host = host;
    this.#join(given, this.#resolve(given));
  }

  update(changes: LaneChanges): () => void {
    const [before, settings] = [this.#given, this.settings];
    const given = applyChanges({ ...before, mode: settings.mode }, changes);
    const resolved = this.#resolve(given);
    const undo = (): void => this.#join(before, settings);
    try {
      this.#join(given, resolved);
    } catch (error) {
      undo();
      throw error;
    }
    return undo;
  }

  leave(): void {
    this.#host.forget(this.#name);
    this.place.seat?.leave();
  }

  #resolve(given: LaneOptions): LaneSettings {
    const { events, governor } = this.#host;
    const settings = resolveLaneSettings(this.#name, given, (warning) => events.warnSparingly(warning));
    const maxCapacity = governor.cap?.budget.size ?? Infinity;
    if (settings.mode !== 'enforce' || settings.min <= maxCapacity) return settings;
    throw badOption(
      `Lane "${this.#name}": minConcurrency (${settings.min}) is above the controller's maxCapacity (${maxCapacity}). Lower the first or raise the second.`,
    );
  }

  #join(given: RevisedOptions, settings: LaneSettings): void {
    const { concurrency, pool } = settings;
    [this.#given, this.settings] = [given, settings];
    if (pool === undefined) return;
    // The old seat would count against the new one.
    this.place.seat?.leave();
    // Lanes that took turns at the pool go on doing so, or leaving `enforce` could be refused.
    const mode = given[FIRST_LIMIT] === undefined ? settings.mode : 'enforce';
    const { clock, events } = this.#host;
    this.place.seat = pool.join({ lane: this.#name, mode, concurrency, given, clock, events });
    this.settings = { ...settings, concurrency: this.place.seat.concurrency };
  }
}
