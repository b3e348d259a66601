import { sum } from '../../support/numbers.ts';
import * as check from '../../support/option-checks.ts';

export const DEFAULT_SAFETY_MARGIN = 5;
const AUTO_SIZE_SPARE = 10;

export interface AutoSizeOptions {
  /** The most tasks that run at once, over all lanes on the pool. */
  tasks: number;
  /** Connections that one task holds at the same time. Default 1. */
  connectionsPerTask?: number | undefined;
  /** Default 5. */
  safetyMargin?: number | undefined;
}

/** The size to create a pool with: tasks × connections, plus 10 or the margin if that is greater. */
export function autoPoolSize(options: AutoSizeOptions): number {
  const rules = { tasks: check.count, connectionsPerTask: check.count, safetyMargin: check.wholeFrom(0) };
  check.checkOptions('autoPoolSize', options, rules, ['tasks']);
  const { tasks, connectionsPerTask = 1, safetyMargin = DEFAULT_SAFETY_MARGIN } = options;
  return tasks * connectionsPerTask + Math.max(AUTO_SIZE_SPARE, safetyMargin);
}

/** The default gives way only to a pool that would have no room for a single task. */
export function defaultMargin(size: number, connectionsPerTask: number): number {
  return Math.max(0, Math.min(DEFAULT_SAFETY_MARGIN, size - connectionsPerTask));
}

/** A number of tasks that must be able to run at once. */
export interface ConnectionNeed {
  /** Whose it is, as the user would say it. */
  readonly owner: string;
  /** The setting that asks for it; none for the one task that any lane needs. */
  readonly setting: string | undefined;
  readonly tasks: number;
  readonly connectionsPerTask: number;
}

export const connectionsOf = (claims: readonly ConnectionNeed[]): number =>
  sum(claims, (claim) => claim.tasks * claim.connectionsPerTask);

/** What a setting is called where the user wrote it: in code, or in a config file. */
export interface Wording {
  readonly size: string;
  readonly margin: string;
  readonly connections: string;
  readonly autoSize: string;
}

export interface Fit {
  readonly size: number;
  readonly margin: number;
  readonly claim: ConnectionNeed;
  /** Claims that must fit at the same time. */
  readonly beside: readonly ConnectionNeed[];
}

/** Claims listed by name in one message. */
const MOST_LISTED = 5;

/** Nothing if the claims fit the pool; otherwise the figures, and each way to make them fit. */
export function describeMisfit({ size, margin, claim, beside }: Fit, words: Wording): string | undefined {
  const forTasks = connectionsOf([claim, ...beside]);
  const needed = forTasks + margin;
  if (needed <= size) return undefined;

  const room = size - margin - connectionsOf(beside);
  const mostTasks = Math.floor(room / claim.connectionsPerTask);
  const mostConnections = Math.floor(room / claim.tasks);
  const fixes = [
    `raise ${words.size} to ${needed} or more`,
    words.autoSize,
    mostTasks > 0 && claim.setting && `lower ${claim.setting} of ${claim.owner} to ${mostTasks} or less`,
    beside.length > 0 && `free ${plural(needed - size, 'connection')} in the other lanes`,
    beside.length > 0 && 'run the lanes in enforce mode, where they take turns',
    mostConnections > 0 && `have each task hold at most ${mostConnections}, and lower ${words.connections} to match`,
    size > forTasks && `lower ${words.margin} to ${size - forTasks}, which leaves less for heartbeats`,
  ];
  const unlisted = beside.slice(MOST_LISTED);
  return [
    `${plural(needed, 'connection')} needed, but the pool has ${size}:`,
    ...[...beside.slice(0, MOST_LISTED), claim].map(describeClaim),
    ...(unlisted.length > 0 ? [`  ${connectionsOf(unlisted)} for ${plural(unlisted.length, 'more lane')}`] : []),
    `  ${margin} for the safety margin`,
    'Do one of these:',
    ...fixes.filter((fix) => typeof fix === 'string').map((fix) => `  - ${fix}`),
  ].join('\n');
}

function describeClaim(claim: ConnectionNeed): string {
  const product = `${plural(claim.tasks, 'task')} × ${plural(claim.connectionsPerTask, 'connection')}`;
  return `  ${connectionsOf([claim])} for ${claim.owner} (${product})`;
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
