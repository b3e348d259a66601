// Reads what headers say of quotas and waits. Whatever makes no sense is passed over.
import type { QuotaReport } from '../quotas/reported-quota.ts';
import type { HeaderReader } from './response.ts';

/** When a call ended by our own clock, in epoch ms, and how long it took. */
export interface Timing {
  readonly wall: number;
  readonly latencyMs: number;
}

/** One quota's headers as they came. */
interface Texts {
  readonly name: string;
  readonly remaining: string | undefined;
  readonly limit: string | undefined;
  readonly reset: string | undefined;
  /** Left out, it counts calls. */
  readonly unit?: string | undefined;
  readonly refills?: boolean;
}

/** One of three headers that give a quota. What it counts comes before or after, as in `x-ratelimit-reset-tokens`. */
const PART = /^((?:[a-z]+-)*rate-?limit-(?:([a-z-]+)-)?)(?:remaining|reset)(-(?!after$)[a-z-]+)?$/;
/** OpenAI and Anthropic, who name their quotas so, say that they fill up steadily. */
const REFILLING = new Set(['requests', 'tokens', 'input-tokens', 'output-tokens']);

/** Waits in milliseconds, which are finer than a `Retry-After` beside them. */
const WAIT_HEADERS = ['retry-after-ms', 'x-ms-retry-after-ms', 'x-amz-retry-after', 'grpc-retry-pushback-ms'];

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** The longest quotas are monthly. */
const FURTHEST_RESET_MS = 32 * 86_400_000;
/** `Date` is in whole seconds, and may be made a little early or late. */
const DATE_SLACK_MS = 2000;
/** These bound the work and the memory that one answer can ask for. */
const MOST_POLICIES = 8;
const LONGEST_NAME = 64;

/** A header that was sent twice, or that lists policies after its value, is read up to the comma. */
function numberIn(text: string | undefined): number | undefined {
  const digits = text && /^(\d{1,16}(\.\d+)?)\s*($|[,;])/.exec(text)?.[1];
  return digits ? Number(digits) : undefined;
}

/** An HTTP date or an ISO 8601 time. `Date.parse` alone would find a date in nearly anything. */
function dateIn(text: string | undefined): number | undefined {
  const date =
    text && /^(\w{3,9}, [\w -]{9,11} [\d:]{8} (GMT|UTC)|\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+))/.exec(text)?.[0];
  // oxlint-disable-next-line no-restricted-globals -- parses a date, reads no clock
  return (date && Date.parse(date)) || undefined;
}

/** A duration such as `20ms` or `6m0s`. */
export function durationIn(text: string): number | undefined {
  if (!/^(\d+(\.\d+)?(ms|[smhd]))+$/.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+)([a-z]+)/g)];
  return parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_MS[unit!]!, 0);
}

/** The time until a moment on the server's clock. Ours is finer, and is used unless the two disagree. */
function untilMs(moment: number, header: HeaderReader, { wall, latencyMs }: Timing): number {
  const date = dateIn(header('date')) ?? wall;
  const agree = wall > date - DATE_SLACK_MS && wall < date + DATE_SLACK_MS + latencyMs;
  return moment - (agree ? wall : date);
}

/** How long the answer asks the caller to wait, if it says. */
export function readRetryAfterMs(header: HeaderReader, timing: Timing): number | undefined {
  for (const name of WAIT_HEADERS) {
    const ms = numberIn(header(name));
    if (ms !== undefined) return ms;
  }
  const text = header('retry-after');
  const seconds = numberIn(text);
  if (seconds !== undefined) return 1000 * seconds;
  const date = dateIn(text);
  return date && untilMs(date, header, timing);
}

/** OpenAI, Anthropic, Stripe and gRPC can each say that trying again is of no use. */
export function forbidsRetry(header: HeaderReader): boolean {
  const advice = header('x-should-retry') ?? header('stripe-should-retry');
  return advice === 'false' || Number(header('grpc-retry-pushback-ms')) < 0;
}

function readReset(
  text: string | undefined,
  header: HeaderReader,
  timing: Timing,
): Pick<QuotaReport, 'resetInMs' | 'spanMs'> | undefined {
  if (text === undefined) return undefined;
  const number = numberIn(text);
  // A number is told by its size: epoch milliseconds, epoch seconds, or seconds from now.
  const moment =
    number === undefined ? dateIn(text) : number > 1e12 ? number : number > 1e9 ? 1000 * number : undefined;
  const fromNowMs = number === undefined ? durationIn(text) : 1000 * number;
  const resetInMs = moment === undefined ? fromNowMs : untilMs(moment, header, timing);
  if (resetInMs === undefined || resetInMs > FURTHEST_RESET_MS) return undefined;
  const spanMs = resetInMs + (moment === undefined ? 0 : timing.latencyMs);
  return spanMs < -DATE_SLACK_MS ? undefined : { resetInMs: Math.max(0, resetInMs), spanMs: Math.max(0, spanMs) };
}

const parameter = (text: string | undefined, key: string): string | undefined =>
  text && new RegExp(`(?:^|[;,])\\s*${key}="?([^;,"\\s]*)`).exec(text)?.[1];

/** The items of a structured list, by name. */
function itemsOf(text = ''): Map<string, string> {
  return new Map(text.split(',', MOST_POLICIES).map((item) => [item.split(';', 1)[0]!.trim(), item]));
}

/** The IETF's single `RateLimit` header: `limit=, remaining=, reset=` in draft 7, and `"name";r=;t=` since. */
function structuredTexts(header: HeaderReader): Texts[] {
  const text = header('ratelimit');
  if (text === undefined) return [];
  const [remaining, limit, reset] = ['remaining', 'limit', 'reset'].map((key) => parameter(text, key));
  if (remaining !== undefined) return [{ name: 'requests', remaining, limit, reset }];
  const policies = itemsOf(header('ratelimit-policy'));
  return [...itemsOf(text)].map(([name, item]) => {
    const policy = policies.get(name);
    const reset = parameter(item, 't') ?? parameter(policy, 'w');
    return {
      name,
      remaining: parameter(item, 'r'),
      limit: parameter(policy, 'q'),
      reset,
      unit: parameter(policy, 'qu'),
    };
  });
}

function familyTexts(header: HeaderReader, names: readonly string[], throttled: boolean): Texts[] {
  return names.flatMap((each) => {
    const [, prefix, before, suffix = ''] = PART.exec(each) ?? [];
    if (prefix === undefined) return [];
    const part = (word: string): string | undefined => header(prefix + word + suffix);
    const counted = before ?? suffix.slice(1);
    const name = counted || 'requests';
    return {
      name,
      unit: name.includes('token') ? name : 'requests',
      refills: REFILLING.has(counted),
      // A refusal that gives only the reset has said that nothing is left.
      remaining: part('remaining') ?? (throttled ? '0' : undefined),
      limit: part('limit'),
      // Discord gives the reset both ways, and this one needs no clock.
      reset: part('reset-after') ?? part('reset') ?? parameter(header('ratelimit-policy'), 'w'),
    };
  });
}

/** GitHub's resource, the IETF's policies, or Discord's bucket, of which each channel or guild has its own. */
export function readQuotaName(header: HeaderReader): string | undefined {
  const [bucket, policies] = [header('x-ratelimit-bucket'), header('ratelimit')];
  if (bucket !== undefined) return `${bucket.slice(0, LONGEST_NAME)}:id`;
  const named = parameter(policies, 'r') && [...itemsOf(policies).keys()].join();
  return (header('x-ratelimit-resource') ?? named)?.slice(0, MOST_POLICIES * LONGEST_NAME);
}

/** The quotas that an answer reports, each once. One from a cache reports none. */
export function readQuotas(header: HeaderReader, timing: Timing, throttled: boolean): QuotaReport[] | undefined {
  const names = header.names().filter((name) => name.includes('limit') && name.length <= LONGEST_NAME);
  if (names.length === 0) return undefined;
  let reports: QuotaReport[] | undefined;
  for (const texts of [...structuredTexts(header), ...familyTexts(header, names.sort(), throttled)]) {
    const { name, unit = 'requests', refills = false } = texts;
    const remaining = numberIn(texts.remaining);
    const reset = readReset(texts.reset, header, timing);
    if (remaining === undefined || reset === undefined || unit === 'concurrent-requests') continue;
    if (reports?.some((report) => report.name === name)) continue;
    const limit = numberIn(texts.limit);
    // A limit of 0 is how some servers say that they have none.
    if (limit === 0) continue;
    const known = limit !== undefined && limit >= remaining ? limit : undefined;
    (reports ??= []).push({ name, unit, refills, remaining, limit: known, ...reset });
  }
  return reports && Number(header('age')) > 0 ? undefined : reports;
}
