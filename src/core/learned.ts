// What a lane hands on to a later run. It is a stored format: add fields, and never change the meaning of one.
import type { Learned } from '../laws/law.ts';

export const LEARNED_VERSION = 1;

/** A quota that the downstream reported in its headers. */
export interface LearnedQuota {
  readonly name: string;
  readonly unit: string;
  readonly limit?: number | undefined;
  readonly shape: 'window' | 'sliding' | 'bucket';
  readonly windowMs: number;
  readonly lateMs: number;
  readonly latencyMs: number;
  readonly perCall: number;
  /** What was left at `leftAt`, and when all of it is back. */
  readonly left: number;
  readonly leftAt: number;
  readonly resetAt: number;
}

/** What was learned of one downstream. Times are epoch ms. */
export interface Lesson {
  /** When it was last used. */
  readonly at: number;
  readonly limit?: number | undefined;
  readonly law?: Learned | undefined;
  readonly retryAfter?: { readonly until: number; readonly boundBy: 'quota' | 'outage' } | undefined;
  readonly quotas?: readonly LearnedQuota[] | undefined;
}

export interface KeyLesson extends Lesson {
  readonly key: string;
}

/** Plain JSON, from `learned()`. */
export interface LearnedState extends Lesson {
  readonly version: number;
  /** Only for a keyed limiter. */
  readonly keys?: readonly KeyLesson[] | undefined;
}

/** Keeps what named lanes have learned. A method that throws or rejects causes a warning, and nothing worse. */
export interface Store {
  /** What was last saved under that name, if anything. */
  load(lane: string): LearnedState | undefined | Promise<LearnedState | undefined>;
  /** Replaces these lanes' entries, and leaves the others. */
  save(lanes: ReadonlyMap<string, LearnedState>): void | Promise<void>;
}

const DAY_MS = 86_400_000;
/** In this time, a learned limit goes half way back to `concurrency`. */
export const HALF_LIFE_MS = DAY_MS;
/** What the law knew besides, such as a pace, cannot be faded from outside. So it is kept whole for this long. */
export const LAW_LIFE_MS = 2 * DAY_MS;
/** After this long, all is forgotten. */
export const LIFE_MS = 7 * DAY_MS;

export const isNewer = (stored: unknown): boolean => Object(stored).version > LEARNED_VERSION;

const isAtLeast = (least: number, value: unknown): boolean => Number.isFinite(value) && (value as number) >= least;

const isListOf = (list: unknown, accepts: (item: never) => boolean): boolean =>
  list === undefined || (Array.isArray(list) && list.every((item) => accepts(Object(item) as never)));

function isQuota({ name, unit, limit = 1, shape, windowMs, perCall, ...rest }: LearnedQuota): boolean {
  return (
    [name, unit].every((text) => typeof text === 'string') &&
    ['window', 'sliding', 'bucket'].includes(shape) &&
    [windowMs, perCall].every((value) => isAtLeast(1, value)) &&
    [limit, rest.lateMs, rest.latencyMs, rest.left, rest.leftAt, rest.resetAt].every((value) => isAtLeast(0, value))
  );
}

function isLesson({ at, limit = 1, retryAfter, quotas }: Lesson): boolean {
  const hasBadPause = retryAfter !== undefined && !isAtLeast(0, Object(retryAfter).until);
  return isAtLeast(0, at) && isAtLeast(1, limit) && !hasBadPause && isListOf(quotas, isQuota);
}

/** Why a stored value cannot be used; nothing if it can. */
export function faultIn(stored: unknown): string | undefined {
  if (typeof stored === 'string') return 'it is still text, so give it to JSON.parse first';
  const state: LearnedState = Object(stored);
  if (isNewer(state)) return `it is of version ${state.version}, which needs a newer flyball`;
  const hasKeys = isListOf(state.keys, (each: KeyLesson) => typeof each.key === 'string' && isLesson(each));
  return state.version === LEARNED_VERSION && isLesson(state) && hasKeys ? undefined : 'it is damaged';
}
