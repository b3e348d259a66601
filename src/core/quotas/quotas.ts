// Declared quotas and costs, as a user gives them.
import * as check from '../../support/option-checks.ts';

/** So much in so long. All of `limit` may be used at once. */
export interface Quota {
  readonly limit: number;
  readonly perMs: number;
  /** What it counts, by its name in a call's `cost`, such as `tokens`. Default: it counts calls. */
  readonly unit?: string | undefined;
  /** Under `sliding` (default), no span of `perMs` holds more than `limit`. A `bucket` refills evenly over `perMs`. */
  readonly shape?: 'sliding' | 'bucket' | undefined;
}

/** What a call uses, by unit, such as `{ tokens: 1200 }`. Under `enforce`, `memoryBytes` is reserved while it runs. */
export type Cost = Readonly<Record<string, number | undefined>>;

export const NO_QUOTAS: readonly Quota[] = [];

export const quotasRule: check.Rule = check.rule('an array such as [{ limit: 500, perMs: 60_000 }]', Array.isArray);

const QUOTA_RULES: check.Rules<Quota> = {
  limit: check.positive,
  perMs: check.positive,
  unit: check.text,
  shape: check.oneOf('sliding', 'bucket'),
};

export const costRule: check.Rule = check.rule(
  'an object such as { tokens: 1200 }',
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value) && !('then' in value),
);

/** Returns a copy, which the caller's later changes do not reach. */
export function checkQuotas(owner: string, quotas: readonly Quota[]): Quota[] {
  return Array.from(quotas, (quota, index) => {
    const name = `${owner}: quotas[${index}]`;
    check.checkOptions(name, quota, QUOTA_RULES, ['limit', 'perMs']);
    if (quota.unit === undefined) check.checkValue(`${name}: limit`, quota.limit, check.count);
    return { ...quota };
  });
}

/** Returns a copy, which the caller's later changes do not reach. */
export function checkCost(name: string, cost: Cost): Cost {
  check.checkValue(name, cost, costRule);
  for (const [unit, amount] of Object.entries(cost)) {
    if (amount !== undefined) check.checkValue(`${name}: ${unit}`, amount, check.amount);
  }
  return { ...cost };
}

const SPANS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });

export function describeQuota({ limit, perMs, unit = 'calls', shape }: Quota): string {
  const [span, ms] = SPANS.find(([, each]) => perMs % each === 0) ?? ['ms', 1];
  return `${limit} ${unit} in ${perMs / ms} ${span}${shape === 'bucket' ? ' (a bucket)' : ''}`;
}
