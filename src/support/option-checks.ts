import { inspect } from 'node:util';
import { LONGEST_TIMER_MS } from './clock.ts';
import { FlyballError } from './errors.ts';

export interface Rule {
  /** Completes "NAME must be ...". */
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
}

/** One rule for each option, so that a new option cannot go unchecked. */
export type Rules<Options> = { readonly [Key in keyof Options]-?: Rule };

export const rule = (expected: string, accepts: (value: unknown) => boolean): Rule => ({ expected, accepts });

export const numberRule = (expected: string, accepts: (value: number) => boolean): Rule =>
  rule(expected, (value) => typeof value === 'number' && accepts(value));

export const wholeFrom = (least: number): Rule =>
  numberRule(`a whole number of at least ${least}`, (value) => Number.isSafeInteger(value) && value >= least);

export const wholeIn = (least: number, most: number): Rule =>
  numberRule(`a whole number from ${least} to ${most}`, (value) => wholeFrom(least).accepts(value) && value <= most);

export const oneOf = (...choices: readonly string[]): Rule =>
  rule(`one of ${choices.map((choice) => `'${choice}'`).join(', ')}`, (value) => choices.some((one) => one === value));

export const withMethods = (expected: string, ...methods: readonly string[]): Rule =>
  rule(expected, (value) => methods.every((method) => typeof Object(value)[method] === 'function'));

export const orInfinity = ({ expected, accepts }: Rule): Rule =>
  rule(`${expected}, or Infinity`, (value) => value === Infinity || accepts(value));

export const count: Rule = wholeFrom(1);
export const positive: Rule = numberRule('a number above 0', (value) => value > 0 && value < Infinity);
export const amount: Rule = numberRule('a number of at least 0', (value) => value >= 0 && value < Infinity);
export const fraction: Rule = numberRule('a fraction above 0 and at most 1', (value) => value > 0 && value <= 1);
export const duration: Rule = numberRule(
  `a number of ms above 0 and at most ${LONGEST_TIMER_MS}`,
  (value) => value > 0 && value <= LONGEST_TIMER_MS,
);
export const durationOrZero: Rule = numberRule(
  `a number of ms from 0 to ${LONGEST_TIMER_MS}`,
  (value) => value >= 0 && value <= LONGEST_TIMER_MS,
);
export const text: Rule = rule('a string that is not empty', (value) => typeof value === 'string' && value !== '');
export const anyText: Rule = rule('a string', (value) => typeof value === 'string');
export const object: Rule = rule('an object', (value) => typeof value === 'object' && value !== null);
export const flag: Rule = rule('true or false', (value) => typeof value === 'boolean');
export const callback: Rule = rule('a function', (value) => typeof value === 'function');
export const signal: Rule = withMethods('an AbortSignal', 'addEventListener', 'removeEventListener');

export function badOption(message: string): FlyballError {
  return new FlyballError('FLYBALL_BAD_OPTION', message);
}

/** An object is named but not shown, since it may hold credentials. */
function show(value: unknown): string {
  return inspect(value, { depth: -1, maxStringLength: 80 });
}

export function checkValue(name: string, value: unknown, { expected, accepts }: Rule): void {
  if (!accepts(value)) throw badOption(`${name} must be ${expected}, but is ${show(value)}.`);
}

/** Passes on what a callback returned, unless that is a promise, which would be misread as true or as an empty object. */
export function atOnce<Answer>(name: string, answer: Answer): Answer {
  if (typeof (answer as { then?: unknown } | null | undefined)?.then !== 'function') return answer;
  Promise.resolve(answer).catch(() => {});
  throw badOption(`${name} must answer at once, but returned a promise. Make it a function that is not async.`);
}

const NONE: readonly never[] = [];

/** Refuses unknown keys and bad values by name. `undefined` means left out, unless the key is `required`. */
export function checkOptions<Options extends object>(
  owner: string,
  options: Options,
  rules: Rules<NoInfer<Options>>,
  required: readonly (keyof Options & string)[] = NONE,
): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw badOption(`${owner} takes an object of options, but got ${show(options)}.`);
  }
  const known: Readonly<Record<string, Rule>> = rules;
  // This runs for each call of a limiter, and `Object.entries` would cost a third of one.
  for (const key in options) {
    if (!Object.hasOwn(options, key)) continue;
    const value = options[key];
    const found = Object.hasOwn(known, key) ? known[key] : undefined;
    if (!found) throw badOption(`${owner} has no option ${show(key)}. It takes: ${Object.keys(known).join(', ')}.`);
    if (value !== undefined && !found.accepts(value)) checkValue(`${owner}: ${key}`, value, found);
  }
  for (const key of required) checkValue(`${owner}: ${key}`, options[key], rules[key]);
}

/** Refuses two numbers that the user gave in the wrong order. */
export function checkOrder<Key extends string>(
  owner: string,
  options: { readonly [K in NoInfer<Key>]?: number | undefined },
  lowKey: Key,
  highKey: Key,
): void {
  const [low, high] = [options[lowKey], options[highKey]];
  if (low === undefined || high === undefined || low <= high) return;
  throw badOption(`${owner}: ${lowKey} (${low}) is above ${highKey} (${high}). Lower the first or raise the second.`);
}

/** A copy of the options that have a rule, inherited ones too, with a default for each that is left out. */
export function withDefaults<Options extends object, Defaults extends object>(
  options: Options,
  rules: object,
  defaults: Defaults,
): Options & Defaults {
  const entries = Object.keys(rules).map((key) => [key, Reflect.get(options, key) ?? Reflect.get(defaults, key)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
