import type { ControllerSnapshot, LaneSnapshot } from '../../core/index.ts';

/** The part of its CPU, or of a lane's slots, that a replica should use. */
const TARGET = 0.7;
/** How much more a process could use is unknown, so a fleet that is short grows by this factor at a time. */
const GROWTH = 1.5;
/** The bounds of which another process brings more. */
const OWN_BOUNDS: ReadonlySet<string> = new Set(['cpu', 'memory', 'share']);

function loadOf({ boundBy, health, waiting, inFlight, limit }: LaneSnapshot): number {
  // A worker that cannot poll does not know whether there is work.
  if (health === 'cannotPoll') return 1;
  if (waiting > 0 && OWN_BOUNDS.has(boundBy)) return GROWTH;
  if (waiting > 0 || boundBy === 'ordering') return 1;
  return Math.min(1, inFlight / limit / TARGET || 0);
}

/** Above 1 if another replica would help, 1 if it would not, and below 1 if fewer could do the work. */
export const replicaLoad = ({ cpu = 0, lanes }: ControllerSnapshot): number =>
  lanes.reduce((most, lane) => Math.max(most, loadOf(lane)), cpu / TARGET);
