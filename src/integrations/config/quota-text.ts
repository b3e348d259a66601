import type { Quota } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';

const SPAN_MS: Readonly<Record<string, number>> = { second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 };
const QUOTA =
  /^([1-9]\d{0,14})(?:\s+([a-z][\w-]*))?\s+per\s+(?:([1-9]\d{0,5})\s+)?(second|minute|hour|day)s?(\s+bucket)?$/i;
/** People write these for a quota that counts calls, and no cost would ever name them. */
const CALLS = /^(call|request|task|job)s?$/i;

const partsOf = (text: string): (RegExpExecArray | null)[] => text.split(',').map((part) => QUOTA.exec(part.trim()));

export const quotaText: check.Rule = check.rule(
  'a list such as: 500 per minute, 200000 tokens per 10 seconds, 1500 per minute bucket',
  (value) => typeof value === 'string' && !partsOf(value).includes(null),
);

/** For text that `quotaText` accepts. */
export function parseQuotas(text: string): Quota[] {
  return partsOf(text).map((parts) => {
    const [, limit, unit, spans = 1, span, bucket] = parts!;
    const perMs = Number(spans) * SPAN_MS[span!.toLowerCase()]!;
    const quota: Quota = { limit: Number(limit), perMs, ...(bucket && { shape: 'bucket' }) };
    return unit === undefined || CALLS.test(unit) ? quota : { ...quota, unit };
  });
}
