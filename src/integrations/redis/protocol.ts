// What a member of a fleet and Redis say to each other. Releases meet here during a deploy, so fields may be added,
// and any other change needs a new version in the keys. No member's clock is trusted: members give only durations.
import type { Quota } from '../../core/index.ts';

/** A member that Redis has not heard from for this long is gone, and its share returns. */
export const LEASE_MS = 10_000;
/** One that is silent for this long no longer leads, and loses its place in the line for quotas. */
export const SILENT_MS = 2000;
/** A new state may stand in for one that was lost. The members of that one make themselves known within this long. */
export const SETTLE_MS = 300;
/** The slots that cannot be divided evenly go once round the fleet in this many intervals. */
export const ROUND_INTERVALS = 64;
/** A quota's window is counted in this many slices. */
export const SLICES = 64;
/** A fleet's state outlives its last member by this long, or by its longest quota or pause. */
export const KEEP_MS = 600_000;
/** Batches of calls that wait for the leader; older ones are dropped. */
export const MOST_BATCHES = 1000;
/** Stands for no limit, since JSON has no Infinity. */
export const UNLIMITED = 1e9;
/** The time between a member's syncs. It grows with the fleet, so that Redis gets 400 a second at most. */
export const INTERVAL = { leastMs: 100, perMemberMs: 2.5 };

export const intervalOf = (members: number): number => Math.max(INTERVAL.leastMs, INTERVAL.perMemberMs * members);

/** The numbers that a member was given. */
export interface Terms {
  readonly cap?: number | undefined;
  readonly quotas: readonly Quota[];
}

/** The same terms give the same text, in whatever order they were written. */
export function spell({ cap, quotas }: Terms): string {
  const texts = quotas.map(({ limit, perMs, unit, shape }) =>
    JSON.stringify({ limit, perMs, unit, shape: shape === 'bucket' ? shape : undefined }),
  );
  return `{${cap === undefined ? '' : `"cap":${cap},`}"quotas":[${texts.sort().join()}]}`;
}

/** What was used, and how long ago it last was. */
export type Use = readonly [ageMs: number, amount: number];

/** A member's account in one unit. Calls are the unit ''. */
export interface CreditRequest {
  /** The credit that it keeps, the least that would let its next task start, and what it would like to have. */
  readonly keep: number;
  readonly need: number;
  readonly want: number;
  readonly used: readonly Use[];
  /** Amounts to take back, each with the time at which Redis booked it. */
  readonly refunds: readonly (readonly [bookedAt: number, amount: number])[];
}

export interface Request {
  readonly id: string;
  /** It rises with each request, so that one which a client sends again is not counted twice. */
  readonly serial: number;
  /** `Terms`, as JSON. */
  readonly terms: string;
  /** The `born` of the state that it last saw, or 0. `retells` is true if `used` is all that it has used. */
  readonly born: number;
  readonly retells: boolean;
  /** How many members there were when it last held a lease, or 0. */
  readonly peers: number;
  /** True if it has been without Redis for a while. */
  readonly wasAway: boolean;
  /** True if it goes on using its part of the quotas, for which it has no credit. */
  readonly isAlone: boolean;
  readonly enforces: boolean;
  /** The slots that it may start tasks in until the reply comes, and the greater of that and the slots in use. */
  readonly share: number;
  readonly held: number;
  /** The slots that it takes without knowing whether the fleet has them: none, if it must never pass a limit. */
  readonly least: number;
  /** The slots that it wants, and the most that it could use. */
  readonly demand: number;
  readonly most: number;
  /** The fleet's learned limit, in case Redis has none. */
  readonly limit: number;
  /** From the leader: a new limit is in `limit`, and this is all of its advice, as JSON. */
  readonly advice?: string | undefined;
  /** What is left of a Retry-After that it has not told of. */
  readonly pauseMs: number;
  readonly claims: Readonly<Record<string, CreditRequest>>;
  readonly leaves: boolean;
}

export interface Reply {
  /** Redis's time, and when it made the fleet's state. */
  readonly now: number;
  readonly born: number;
  /** The state is not the one that the member saw. It must ask again and retell; the other fields are left out. */
  readonly isLost?: boolean;
  /** False if `used` was booked when the same request came before. */
  readonly isBooked: boolean;
  readonly members: number;
  readonly share: number;
  /** The lowest numbers among the members, and whether any differ. */
  readonly cap: number;
  readonly quotas?: readonly (Quota & { readonly used: number })[];
  readonly disagree: boolean;
  /** Redis has lost track of members that may still work, so nobody gets more until they are back. */
  readonly isRegrouping: boolean;
  /** The members together want more slots than there are. */
  readonly isContended: boolean;
  /** The member's part of a learned pace. */
  readonly part: number;
  readonly advice?: string;
  readonly pauseMs: number;
  /** Credit on top of what it kept, by unit. */
  readonly credit?: Readonly<Record<string, number>>;
  /** Some member waits for a quota. If this one does, `roomInMs` is the least time until there may be room. */
  readonly isScarce: boolean;
  readonly roomInMs?: number;
  /** Only for the leader: the time up to which all calls have been reported, and the new batches with their times. */
  readonly heardUntil?: number;
  readonly batches?: readonly string[];
}
