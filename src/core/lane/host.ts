import type { Clock } from '../../support/clock.ts';
import type { Events } from '../events.ts';
import type { Governor } from '../../capacity/governor.ts';
import type { LaneChanges } from './changes.ts';
import type { LaneSettings } from './options.ts';

/** What a controller lends each of its lanes. */
export interface LaneHost {
  readonly clock: Clock;
  readonly events: Events;
  readonly random: () => number;
  readonly governor: Governor;
  reportAnomaly(lane: string): void;
  modeChanged?(lane: string): void;
}

/** A lane's place in its controller and its pool. */
export interface Membership {
  readonly settings: LaneSettings;
  /**
   * Throws, and changes nothing, if the lane could not have been created so. It moves only `settings` and the seat at
   * the pool, and returns what undoes that, so that several lanes' changes can be tried together.
   */
  update(changes: LaneChanges): () => void;
  leave(): void;
}
