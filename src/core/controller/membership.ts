import type { Clock } from '../../support/clock.ts';
import { badOption } from '../../support/option-checks.ts';
import type { Events } from '../events.ts';
import type { Membership } from '../lane/host.ts';
import {
  applyChanges,
  FIRST_LIMIT,
  type LaneChanges,
  type LaneOptions,
  type LaneSettings,
  resolveLaneSettings,
  type RevisedOptions,
} from '../lane/options.ts';
import type { PoolSeat } from '../pool-link.ts';
import type { Governor } from '../../capacity/governor.ts';

export interface MembershipHost {
  readonly clock: Clock;
  readonly events: Events;
  readonly governor: Governor;
  forget(lane: string): void;
}

/** A lane's seat at its pool. It refers to no lane, so that it can be given up after a dropped one is collected. */
class SeatHolder {
  seat: PoolSeat | undefined = undefined;

  leave(): void {
    this.seat?.leave();
  }
}

/** Fits a lane's options to its controller and its pool: when it opens, and in the same way at each update. */
export class LaneMembership implements Membership {
  settings: LaneSettings;
  readonly seatHolder = new SeatHolder();
  readonly #name: string;
  readonly #host: MembershipHost;
  #given: LaneOptions;

  constructor(name: string, given: LaneOptions, host: MembershipHost) {
    this.#name = name;
    this.#host = host;
    this.#given = given;
    this.settings = this.#join(given, this.#resolve(given));
  }

  update(changes: LaneChanges): LaneSettings {
    const given = applyChanges({ ...this.#given, mode: this.settings.mode }, changes);
    const resolved = this.#resolve(given);
    // The old seat would count against the new one.
    this.seatHolder.leave();
    try {
      this.settings = this.#join(given, resolved);
    } catch (error) {
      this.#join(this.#given, this.settings);
      throw error;
    }
    this.#given = given;
    return this.settings;
  }

  rehearse(changes: LaneChanges): () => void {
    const [given, settings] = [this.#given, this.settings];
    this.update(changes);
    return () => {
      this.seatHolder.leave();
      this.#given = given;
      this.settings = this.#join(given, settings);
    };
  }

  leave(): void {
    this.#host.forget(this.#name);
    this.seatHolder.leave();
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

  #join(given: RevisedOptions, settings: LaneSettings): LaneSettings {
    const { concurrency, pool } = settings;
    if (pool === undefined) return settings;
    // Lanes that took turns at the pool go on doing so, or leaving `enforce` could be refused.
    const mode = given[FIRST_LIMIT] === undefined ? settings.mode : 'enforce';
    const { clock, events } = this.#host;
    const seat = pool.join({ lane: this.#name, mode, concurrency, given, clock, events });
    this.seatHolder.seat = seat;
    return { ...settings, concurrency: seat.concurrency };
  }
}
