import { CAPACITY_RULES, CONTROLLER_ORDER, LANE_RULES, type LawName, LAWS, type Mode } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { snakeCase } from '../../support/snake-case.ts';
import type { CapacityOptions } from '../../capacity/capacity-settings.ts';
import { quotaText } from './quota-text.ts';

/** The format that this release reads. A file with no version is of version 1. */
export const VERSION = 1;

export interface DatabaseSection {
  poolMaxSize?: number;
  poolAutoSize?: boolean;
}

export interface LaneSection {
  mode?: Mode;
  maxConcurrentTasks?: number;
  minConcurrentTasks?: number;
  concurrency?: number;
  connectionsPerTask?: number;
  rate?: number;
  quotas?: string;
  keepP99UnderMs?: number;
  timeoutMs?: number;
  law?: LawName;
}

export interface WorkerSection extends LaneSection {
  poolSafetyMargin?: number;
}

export interface ControllerSection extends CapacityOptions {
  stateFile?: string;
}

const lane: check.Rules<LaneSection> = {
  mode: LANE_RULES.mode,
  maxConcurrentTasks: LANE_RULES.maxConcurrency,
  minConcurrentTasks: LANE_RULES.minConcurrency,
  concurrency: LANE_RULES.concurrency,
  connectionsPerTask: check.wholeFrom(0),
  rate: LANE_RULES.rate,
  quotas: quotaText,
  keepP99UnderMs: check.positive,
  timeoutMs: LANE_RULES.timeoutMs,
  law: check.oneOf(...Object.keys(LAWS)),
};

const pathText = check.rule('the path of a file', check.text.accepts);

const yesOrNo = check.rule('true or false (or yes, no, on, off)', check.flag.accepts);

const RULES = {
  flyball: { version: check.numberRule(`${VERSION}: a later one needs a newer flyball`, (value) => value === VERSION) },
  database: { poolMaxSize: check.count, poolAutoSize: yesOrNo } satisfies check.Rules<DatabaseSection>,
  worker: { ...lane, poolSafetyMargin: check.wholeFrom(0) } satisfies check.Rules<WorkerSection>,
  controller: { ...CAPACITY_RULES, stateFile: pathText } satisfies check.Rules<ControllerSection>,
  lane,
};

export type Kind = keyof typeof RULES;
export const KINDS = Object.keys(RULES) as Kind[];

/** Pairs of options where the first may not be above the second. */
export const ORDERED = [
  ['minConcurrentTasks', 'maxConcurrentTasks'],
  ['minConcurrentTasks', 'concurrency'],
  ['concurrency', 'maxConcurrentTasks'],
  ...CONTROLLER_ORDER,
] as const;

/** How a file spells an option. */
export const keyOf = snakeCase;

export interface Key {
  readonly option: string;
  readonly rule: check.Rule;
}

function byKey(rules: Record<string, check.Rule>): ReadonlyMap<string, Key> {
  return new Map(Object.entries(rules).map(([option, rule]) => [keyOf(option), { option, rule }]));
}

export const KEYS = Object.fromEntries(KINDS.map((kind) => [kind, byKey(RULES[kind])])) as Record<
  Kind,
  ReturnType<typeof byKey>
>;

const YES = ['true', 'yes', 'on', '1'];
const NO = ['false', 'no', 'off', '0'];
const DECIMAL = /^[+-]?(\d+(\.\d+)?|\.\d+)$/;

/** 1.000 is one to some readers and a thousand to others. */
export const isAmbiguousNumber = (text: string): boolean => /^[1-9]\d{0,2}\.\d{3}$/.test(text);

/** What a value's text stands for, for the rule to accept or refuse. */
export function interpret(text: string, rule: check.Rule): unknown {
  if (rule === quotaText || rule === pathText) return text;
  const word = text.toLowerCase();
  if (rule === yesOrNo && [...YES, ...NO].includes(word)) return YES.includes(word);
  return DECIMAL.test(word) ? Number(word) : word;
}
