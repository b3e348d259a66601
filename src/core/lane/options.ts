import type { LawFactory } from '../../laws/law.ts';
import { type Ceiling, ceilingsRule, checkCeilings, NO_CEILINGS } from '../ceilings/options.ts';
import type { Classify } from '../outcomes/classify.ts';
import type { Controller } from '../controller.ts';
import type { Notice } from '../../support/notice.ts';
import type { SharedLimit } from '../gates/shared-gate.ts';
import type { LearnedState } from '../learned.ts';
import type { Mode } from '../../support/mode.ts';
import { isLawName, type LawName, LAWS } from './laws.ts';
import * as check from '../../support/option-checks.ts';
import type { PoolLink } from '../pool-link.ts';
import { checkQuotas, NO_QUOTAS, type Quota, quotasRule } from '../quotas/quotas.ts';

export type { Mode };

export interface LaneOptions {
  /** Shown in decisions, snapshots and metrics. */
  name?: string | undefined;
  /** `fixed` (default) is a plain semaphore, `observe` adds advice, and `enforce` acts on it. */
  mode?: Mode | undefined;
  /** The limit, or in `enforce` mode the first limit. Default 16. */
  concurrency?: number | undefined;
  /** The least that the law may choose. Default 1. */
  minConcurrency?: number | undefined;
  /** The most that the law may choose. Default 1,000. */
  maxConcurrency?: number | undefined;
  /** The most starts a second, evenly spaced, in every mode. Default: no bound. */
  rate?: number | undefined;
  /** The most calls, or units of their `cost`, in any span of time, in every mode. Default: none. */
  quotas?: readonly Quota[] | undefined;
  /** Readings to keep under a ceiling, such as a replica's lag or the lane's own latency, in every mode. Default: none. */
  keepUnder?: readonly Ceiling[] | undefined;
  /** Fails a task that runs this long, and aborts its signal. Its slot is free once the handler ends. Default: none. */
  timeoutMs?: number | undefined;
  /** `knee` (default), `gradient2` or your own. */
  law?: LawName | LawFactory | undefined;
  /** Says what a result or an error means for the downstream. The default knows HTTP, sockets and databases. */
  classify?: Classify | undefined;
  /** From `linkPool`: no task starts without its connections. */
  pool?: PoolLink | undefined;
  /** From `shareThrough`: lanes of this `name` in all processes keep its limits together. Default: none. */
  shared?: SharedLimit | undefined;
  /** From an earlier `learned()`: under `enforce`, the lane starts from it. Default: none. */
  learned?: LearnedState | null | undefined;
  /** Default: the process's default controller. */
  controller?: Controller | undefined;
}

/** Marks options whose range and law are meant for another mode, and so are no cause for a warning under `fixed`. */
export const MAY_IGNORE: unique symbol = Symbol('may ignore');

/** Marks a lane whose default `concurrency` outside `enforce` is its minimum, as for the worker that it replaces. */
export const LEAST_BY_DEFAULT: unique symbol = Symbol('least by default');

export interface LaneSettings {
  readonly mode: Mode;
  readonly concurrency: number;
  readonly min: number;
  readonly max: number;
  readonly rate: number;
  readonly quotas: readonly Quota[];
  readonly keepUnder: readonly Ceiling[];
  readonly timeoutMs: number | undefined;
  readonly law: LawFactory;
  readonly classify: Classify | undefined;
  readonly pool: PoolLink | undefined;
  readonly shared: { readonly limit: SharedLimit; readonly name: string } | undefined;
}

export const DEFAULT_CONCURRENCY = 16;
const DEFAULT_MAX_CONCURRENCY = 1000;

/** Spread these into the rules of anything that takes lane options. */
export const LANE_RULES: check.Rules<LaneOptions> = {
  name: check.text,
  mode: check.oneOf('fixed', 'observe', 'enforce'),
  concurrency: check.count,
  minConcurrency: check.count,
  maxConcurrency: check.count,
  rate: check.positive,
  quotas: quotasRule,
  keepUnder: ceilingsRule,
  timeoutMs: check.duration,
  law: check.rule(
    `${Object.keys(LAWS).join(', ')} or a function that makes a law`,
    (value) => typeof value === 'function' || isLawName(value),
  ),
  classify: check.callback,
  pool: check.withMethods('the result of linkPool(pool)', 'join', 'snapshot'),
  shared: check.withMethods('the result of shareThrough(redis)', 'join'),
  // It comes from storage, so a damaged one causes a warning and stops nothing.
  learned: check.rule('the result of learned(), and no promise', (value) => !(value instanceof Promise)),
  controller: check.withMethods('the result of createController()', 'on', 'snapshot', 'close'),
};

/** The lane options that are set in a wider set of options. */
export function pickLaneOptions(options: LaneOptions): LaneOptions {
  const entries = Object.entries(options);
  return Object.fromEntries(entries.filter(([key, value]) => Object.hasOwn(LANE_RULES, key) && value !== undefined));
}

type Warn = (warning: Notice) => void;

/** An ambient flag must never hand over production, so it selects at most `observe`. */
function ambientMode(warn: Warn): Mode {
  const value = process.env.FLYBALL_MODE ?? '';
  const mode = value.trim().toLowerCase();
  if (mode === 'observe') return 'observe';
  if (mode === '' || mode === 'fixed') return 'fixed';
  const message =
    mode === 'enforce'
      ? "FLYBALL_MODE=enforce gives observe: only code or a config file can enforce. Set mode: 'enforce' there."
      : `FLYBALL_MODE is ${JSON.stringify(value)}, so lanes run as fixed. Set it to fixed or observe.`;
  warn({ code: 'FLYBALL_AMBIENT_MODE', message });
  return mode === 'enforce' ? 'observe' : 'fixed';
}

/** Fills in defaults, which give way to the numbers given. Numbers that contradict each other are an error. */
export function resolveLaneSettings(name: string, options: LaneOptions, warn: Warn): LaneSettings {
  const owner = `Lane "${name}"`;
  check.checkOptions(owner, options, LANE_RULES);
  check.checkOrder(owner, options, 'minConcurrency', 'maxConcurrency');
  check.checkOrder(owner, options, 'minConcurrency', 'concurrency');
  check.checkOrder(owner, options, 'concurrency', 'maxConcurrency');

  const mode = options.mode ?? ambientMode(warn);
  const min = options.minConcurrency ?? 1;
  const max = options.maxConcurrency ?? Math.max(DEFAULT_MAX_CONCURRENCY, options.concurrency ?? min);
  const usual = mode !== 'enforce' && LEAST_BY_DEFAULT in options ? min : DEFAULT_CONCURRENCY;
  const concurrency = options.concurrency ?? Math.min(max, Math.max(min, usual));

  if (options.shared && options.name === undefined) {
    throw check.badOption(`${owner} has shared but no name. Give it the name that it has in the other processes.`);
  }
  const shared = options.shared && { limit: options.shared, name: options.name! };

  const idle = (['minConcurrency', 'maxConcurrency', 'law'] as const).filter(
    // A shared lane falls back on its minimum while Redis is away.
    (key) => options[key] !== undefined && !(shared && key === 'minConcurrency'),
  );
  if (mode === 'fixed' && idle.length > 0 && !(MAY_IGNORE in options)) {
    const message = `${owner} is fixed at ${concurrency}, so it does not adapt by ${idle.join(' or ')}. Set mode to observe or enforce.`;
    warn({ code: 'FLYBALL_OPTION_IGNORED', message, lane: name });
  }

  const { rate = Infinity, law = 'knee', timeoutMs, classify, pool } = options;
  const quotas = options.quotas ? checkQuotas(owner, options.quotas) : NO_QUOTAS;
  return {
    mode,
    concurrency,
    min,
    max,
    rate,
    quotas,
    keepUnder: options.keepUnder ? checkCeilings(owner, options.keepUnder) : NO_CEILINGS,
    timeoutMs,
    classify,
    pool,
    shared,
    law: isLawName(law) ? LAWS[law] : law,
  };
}
