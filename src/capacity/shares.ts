export interface SlotsWanted {
  /** The most slots that the lane could use now. */
  readonly wants: number;
  /** Its work, running and waiting. */
  readonly backlog: number;
  /** True if its callers may be other lanes' tasks, which hold their slots while they wait. */
  readonly mayBeInner?: boolean;
}

/** A short queue is still worth this part of an equal share. An inner limiter, which the long ones wait on, gets it all. */
const LEAST_OF_EQUAL = 0.25;

/**
 * Divides capacity in proportion to backlog, and passes what a lane cannot use to the others.
 * Every lane gets at least one slot, so with more lanes than capacity the sum is greater and they take turns.
 */
export function divideCapacity(capacity: number, lanes: readonly SlotsWanted[]): number[] {
  const least = (ofEqual: number): number => Math.max(1, Math.floor((ofEqual * capacity) / lanes.length));
  const at = (level: number, { wants, backlog, mayBeInner }: SlotsWanted): number =>
    Math.min(wants, Math.max(least(mayBeInner ? 1 : LEAST_OF_EQUAL), level * backlog));
  const total = (level: number): number => lanes.reduce((sum, lane) => sum + at(level, lane), 0);
  if (total(1) <= capacity) return lanes.map(({ wants }) => wants);

  // Bisects for the slots per unit of backlog that fill the capacity, on a log scale since backlogs span many decades.
  let [low, high] = [Number.EPSILON, 1];
  for (let step = 0; step < 24; step++) {
    const middle = Math.sqrt(low * high);
    if (total(middle) > capacity) high = middle;
    else low = middle;
  }

  // Rounding the running sum keeps the whole numbers adding up.
  let [exact, given] = [0, 0];
  return lanes.map((lane) => {
    exact += at(low, lane);
    const share = Math.round(exact) - given;
    given += share;
    return share;
  });
}
