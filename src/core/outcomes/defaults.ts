// The default classifier: reads a handler's result by the tables of error-shapes.ts and by its headers.
import type { Outcome } from '../../laws/law.ts';
import { msUntilRoom, type QuotaReport } from '../quotas/reported-quota.ts';
import { type FullVerdict, type Result, VERDICTS, type Verdict } from './classify.ts';
import { ERROR_SHAPES, type Meaning, STATUSES, WAIT_FIELDS } from './error-shapes.ts';
import { compile, type Fields, isObject, valueAt } from './pattern.ts';
import { forbidsRetry, readQuotas, readRetryAfterMs, type Timing } from './quota-headers.ts';
import { errorHeadersOf, errorStatusOf, type HeaderReader, headersOf, isResponse, statusOf } from './response.ts';

/** `fetch` and ORMs wrap the telling error; the bound also ends a cycle. */
const DEEPEST_CAUSE = 4;

/** A call may cost many points, so a refusal with less than this part left is put down to the quota. */
const NEARLY_SPENT = 0.05;

const UNRELATED: FullVerdict = { outcome: 'failure', unrelatedToLoad: true };
/** An abort as far as one error can tell. The judge sees many, and may find that they are timeouts. */
export const ABORTED_OR_TIMED_OUT: FullVerdict = { outcome: 'ignore' };

const SHAPES = ERROR_SHAPES.map(([meaning, pattern]) => ({ meaning, matches: compile(pattern) }));

const isRefusal = (meaning: string | undefined): meaning is 'throttled' | 'overload' =>
  meaning === 'throttled' || meaning === 'overload';

function meaningOfStatus(status: number | undefined, header: HeaderReader | undefined): Meaning | undefined {
  // GitHub and some firewalls throttle with 403.
  if (status === 403 && header && (header('retry-after') || header('x-ratelimit-remaining') === '0'))
    return 'throttled';
  return STATUSES.get(status);
}

/** Adds what the headers say: the quotas, and for a refusal how long to wait. */
function withHeaders(verdict: FullVerdict, header: HeaderReader | undefined, timing: () => Timing): FullVerdict {
  if (header === undefined) return verdict;
  const when = timing();
  const quotas = readQuotas(header, when, verdict.outcome === 'throttled');
  if (!isRefusal(verdict.outcome)) return quotas ? { ...verdict, quotas } : verdict;
  const askedMs = verdict.retryAfterMs ?? readRetryAfterMs(header, when);
  const spent = quotas?.filter(({ remaining }) => remaining < 1) ?? [];
  const isShort = ({ remaining, limit = 0, refills }: QuotaReport): boolean =>
    verdict.outcome === 'throttled' && !refills && remaining < NEARLY_SPENT * limit;
  const blamed = spent.length > 0 ? spent : (quotas?.filter(isShort) ?? []);
  const waitMs = askedMs ?? Math.max(0, ...blamed.map(msUntilRoom));
  // A wait that is asked for comes before a reset, which may be when the whole quota is back.
  const sooner = (report: QuotaReport): QuotaReport =>
    askedMs && spent.includes(report) ? { ...report, resetInMs: Math.min(askedMs, report.resetInMs) } : report;
  const final = forbidsRetry(header) || undefined;
  return { ...verdict, retryAfterMs: waitMs > 0 ? waitMs : undefined, quotas: quotas?.map(sooner), final };
}

export function classifyValue(value: unknown, timing: () => Timing): FullVerdict {
  if (!isObject(value)) return VERDICTS.success;
  const header = headersOf(value);
  const status = statusOf(value);
  if (status === undefined || status < 400 || !isResponse(value)) return withHeaders(VERDICTS.success, header, timing);
  const meaning = meaningOfStatus(status, header);
  // A returned 404 is a healthy answer.
  const outcome: Outcome = isRefusal(meaning) ? meaning : status >= 500 && status < 600 ? 'failure' : 'success';
  return withHeaders(VERDICTS[outcome], header, timing);
}

function causesOf(error: unknown): Fields[] {
  const chain: Fields[] = [];
  for (let link = error; isObject(link) && chain.length <= DEEPEST_CAUSE; link = link.cause) chain.push(link);
  return chain;
}

function waitInFields(error: Fields): number | undefined {
  for (const [path, unitMs] of Object.entries(WAIT_FIELDS)) {
    const wait = valueAt(error, path);
    if (typeof wait === 'number' && wait > 0) return wait * unitMs;
  }
  return undefined;
}

export function classifyError(error: unknown, timing: () => Timing): FullVerdict {
  const chain = causesOf(error);
  let header: HeaderReader | undefined;
  let verdict = VERDICTS.failure;
  for (const link of chain) {
    const own = errorHeadersOf(link);
    header = own ?? header;
    const byStatus = meaningOfStatus(errorStatusOf(link), own);
    const meaning = SHAPES.find(({ matches }) => matches(link))?.meaning ?? byStatus;
    if (isRefusal(meaning)) return withHeaders({ outcome: meaning, retryAfterMs: waitInFields(link) }, header, timing);
    // Out of credit, say: its status and its headers are those of a quota, but no wait would help.
    if (meaning === 'unrelated' && byStatus === 'throttled') return UNRELATED;
    // Looks on, since an abort may be caused by a timeout, and an application's own 400 by anything.
    if (meaning === undefined || verdict !== VERDICTS.failure) continue;
    verdict = { unrelated: UNRELATED, aborted: VERDICTS.ignore, abortedOrTimedOut: ABORTED_OR_TIMED_OUT }[meaning];
  }
  return withHeaders(verdict, header, timing);
}

/** Whatever the user makes of an answer, the quotas and the wait that it reports still hold. */
export function completeVerdict(own: Verdict, result: Result, timing: () => Timing): FullVerdict {
  const errors = result.ok ? [] : causesOf(result.error);
  const header = result.ok ? headersOf(Object(result.value)) : errors.map(errorHeadersOf).find(Boolean);
  const inFields = isRefusal(own.outcome) ? errors.map(waitInFields).find(Boolean) : undefined;
  // Whether to try again is for the user's outcome to say.
  return { ...withHeaders({ ...own, retryAfterMs: own.retryAfterMs ?? inFields }, header, timing), final: undefined };
}
