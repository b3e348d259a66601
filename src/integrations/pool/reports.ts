import type { PoolSnapshot } from '../../core/index.ts';
import { plural } from './sizing.ts';

export function describeUse({ name, size, inUse, utilisation, waiters, reserved, safetyMargin }: PoolSnapshot): string {
  return (
    `"${name}": ${inUse} of ${plural(size, 'connection')} in use (${Math.round(utilisation * 100)}%), ` +
    `${waiters} waiting; tasks have reserved ${reserved} of ${size - safetyMargin}.`
  );
}

export function describeHighUse(pool: PoolSnapshot): string {
  const advice =
    pool.inUse > pool.reserved + pool.safetyMargin
      ? 'That is more than the tasks and the safety margin account for: raise connectionsPerTask, ' +
        'or look for a leak or for work outside the linked lanes.'
      : 'Tasks stay out of the safety margin, so little room is left to run more of them.';
  return `High use of ${describeUse(pool)} ${advice}`;
}

export interface LinkedLane {
  readonly lane: string;
  readonly connectionsPerTask: number;
}

const MOST_NAMED = 3;

/** `busy` is the connections reserved for tasks that are running. */
export function describeDeadlock(
  pool: PoolSnapshot,
  stuckMs: number,
  busy: number,
  lanes: readonly LinkedLane[],
): string {
  const facts =
    `"${pool.name}" looks deadlocked: all ${plural(pool.size, 'connection')} are held, ${pool.waiters} more ` +
    `are awaited, and none has come back for ${Math.round(stuckMs / 100) / 10} s.`;
  if (busy === 0) {
    return `${facts} No linked task is running, so the likely cause is connections that are never released, or nested acquires outside the linked lanes.`;
  }
  const named = lanes.slice(0, MOST_NAMED).map(({ lane, connectionsPerTask }) => `${connectionsPerTask} in "${lane}"`);
  if (lanes.length > MOST_NAMED) named.push('...');
  return (
    `${facts} The likely cause is nested acquires: a task holds a connection while it asks for another, such as by ` +
    `a query on the pool inside a transaction. Pass the held connection down, or raise connectionsPerTask ` +
    `(now ${named.join(', ')}) to the most that a task holds at once. If no task nests, look for a leak, blocked queries or a server that does not answer.`
  );
}
