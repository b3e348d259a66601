// The default classifier: reads a handler's result by the tables of error-shapes.ts and by its headers.
import { msUntilRoom, type QuotaReport } from '../quotas/reported-quota.ts';
import { type FullVerdict, type Result, VERDICTS, type Verdict } from './classify.ts';
import { BODY_SHAPES, ERROR_SHAPES, type Meaning, type Shape, STATUSES, WAIT_FIELDS } from './error-shapes.ts';
import { compile, type Fields, isObject, valueAt } from './pattern.ts';
import { durationIn, forbidsRetry, readQuotaName, readQuotas, readRetryAfterMs, type Timing } from './quota-headers.ts';
import {
  complaintOf,
  errorHeadersOf,
  errorStatusOf,
  type HeaderReader,
  headersOf,
  isResponse,
  statusOf,
} from './response.ts';

/** `fetch` and ORMs wrap the telling error; the bound also ends a cycle. */
const DEEPEST_CAUSE = 4;

/** A call may cost many points, so a refusal with less than this part left is put down to the quota. */
const NEARLY_SPENT = 0.05;

const UNRELATED: FullVerdict = { outcome: 'failure', unrelatedToLoad: true };
/** An abort as far as one error can tell. The judge sees many, and may find that they are timeouts. */
export const ABORTED_OR_TIMED_OUT: FullVerdict = { outcome: 'ignore' };

const CONTENDED: FullVerdict = { outcome: 'overload', unrelatedToLoad: true };

function finderOf(shapes: readonly Shape[]): (fields: Fields | undefined) => Shape | undefined {
  const tests = shapes.map(([, pattern]) => compile(pattern));
  return (fields) => fields && shapes[tests.findIndex((matches) => matches(fields))];
}

const [shapeOfError, shapeOfBody] = [finderOf(ERROR_SHAPES), finderOf(BODY_SHAPES)];
const WAITS = WAIT_FIELDS.map(([path, unitMs, only = {}]) => ({ path, unitMs, applies: compile(only) }));

const isRefusal = (meaning: string | undefined): meaning is 'throttled' | 'overload' =>
  meaning === 'throttled' || meaning === 'overload';

function meaningOfStatus(status: number | undefined, header: HeaderReader | undefined): Meaning | undefined {
  // GitHub and some firewalls throttle with 403.
  if (status === 403 && header && (header('retry-after') || header('x-ratelimit-remaining') === '0'))
    return 'throttled';
  return STATUSES.get(status);
}

/** How long a refusal asks to wait apart from its headers: in its fields, and failing all else by its service's docs. */
interface RefusalWaits {
  readonly statedMs?: number | undefined;
  readonly usualMs?: number | undefined;
}

/** Adds what the headers say: the quotas, and for a refusal how long to wait. */
function withHeaders(
  verdict: FullVerdict,
  header: HeaderReader | undefined,
  timing: () => Timing,
  { statedMs, usualMs }: RefusalWaits = {},
): FullVerdict {
  if (header === undefined) {
    const retryAfterMs = verdict.retryAfterMs ?? statedMs ?? usualMs;
    return retryAfterMs === undefined ? verdict : { ...verdict, retryAfterMs };
  }
  const when = timing();
  const quotas = readQuotas(header, when, verdict.outcome === 'throttled');
  const quotaName = quotas && readQuotaName(header);
  if (!isRefusal(verdict.outcome)) return quotas ? { ...verdict, quotas, quotaName } : verdict;
  // A header's unit is certain, and a field's is not.
  const askedMs = verdict.retryAfterMs ?? readRetryAfterMs(header, when) ?? statedMs;
  const spent = quotas?.filter(({ remaining }) => remaining < 1) ?? [];
  const isShort = ({ remaining, limit = 0, refills }: QuotaReport): boolean =>
    verdict.outcome === 'throttled' && !refills && remaining < NEARLY_SPENT * limit;
  const blamed = spent.length > 0 ? spent : (quotas?.filter(isShort) ?? []);
  const waitMs = askedMs ?? (spent.length > 0 ? undefined : usualMs) ?? Math.max(0, ...blamed.map(msUntilRoom));
  // A wait that is asked for comes before a reset, which may be when the whole quota is back.
  const sooner = (report: QuotaReport): QuotaReport =>
    askedMs && spent.includes(report) ? { ...report, resetInMs: Math.min(askedMs, report.resetInMs) } : report;
  const final = forbidsRetry(header) || undefined;
  return { ...verdict, retryAfterMs: waitMs > 0 ? waitMs : undefined, quotas: quotas?.map(sooner), quotaName, final };
}

function waitInFields(fields: Fields | undefined): number | undefined {
  for (const { path, unitMs, applies } of WAITS) {
    const wait = applies(fields) ? valueAt(fields, path) : undefined;
    const ms = typeof wait === 'string' ? (durationIn(wait) ?? Number(wait) * unitMs) : Number(wait) * unitMs;
    if (ms > 0) return ms;
  }
  // Shopify's GraphQL gives the state of its bucket.
  const cost = (path: string): number => Number(valueAt(fields, `extensions.cost.${path}`));
  const short = cost('requestedQueryCost') - cost('throttleStatus.currentlyAvailable');
  return short > 0 ? (1000 * short) / cost('throttleStatus.restoreRate') || undefined : undefined;
}

const statedWaitMs = (carrier: Fields): number | undefined =>
  waitInFields(carrier) ?? waitInFields(complaintOf(carrier));

/** The verdict on a refusal, or on what only has the status of one. */
function refusalVerdict(
  carrier: Fields,
  shape: Shape | undefined,
  byStatus: Meaning | undefined,
  header: HeaderReader | undefined,
  timing: () => Timing,
): FullVerdict | undefined {
  const [meaning = byStatus, , usualMs] = shape ?? [];
  if (meaning === 'contended') return CONTENDED;
  // Out of credit, say: its status and its headers are those of a quota, but no wait would help.
  if (meaning === 'unrelated' && byStatus === 'throttled') return UNRELATED;
  if (!isRefusal(meaning)) return undefined;
  return withHeaders(VERDICTS[meaning], header, timing, { statedMs: statedWaitMs(carrier), usualMs });
}

const errorStatusIn = (value: Fields): number | undefined => {
  const status = statusOf(value);
  return status !== undefined && status >= 400 && isResponse(value) ? status : undefined;
};

export function classifyValue(value: unknown, timing: () => Timing): FullVerdict {
  if (!isObject(value)) return VERDICTS.success;
  const header = headersOf(value);
  const status = errorStatusIn(value);
  if (status === undefined) return withHeaders(VERDICTS.success, header, timing);
  const refusal = refusalVerdict(
    value,
    shapeOfBody(complaintOf(value)),
    meaningOfStatus(status, header),
    header,
    timing,
  );
  // A returned 404 is a healthy answer.
  return refusal ?? withHeaders(status >= 500 && status < 600 ? VERDICTS.failure : VERDICTS.success, header, timing);
}

/** The Vercel AI SDK has `lastError`, once its own retries are used up. */
function causesOf(error: unknown): Fields[] {
  const chain: Fields[] = [];
  for (let link = error; isObject(link) && chain.length <= DEEPEST_CAUSE; link = link.cause ?? link.lastError) {
    chain.push(link);
  }
  return chain;
}

export function classifyError(error: unknown, timing: () => Timing): FullVerdict {
  let header: HeaderReader | undefined;
  let verdict = VERDICTS.failure;
  for (const link of causesOf(error)) {
    const own = errorHeadersOf(link);
    header = own ?? header;
    const byStatus = meaningOfStatus(errorStatusOf(link), own);
    const shape = shapeOfError(link) ?? shapeOfBody(complaintOf(link));
    const refusal = refusalVerdict(link, shape, byStatus, header, timing);
    if (refusal !== undefined) return refusal;
    // Looks on, since an abort may be caused by a timeout, and an application's own 400 by anything.
    if (verdict !== VERDICTS.failure) continue;
    const meaning = shape?.[0] ?? byStatus;
    if (meaning === 'unrelated') verdict = UNRELATED;
    else if (meaning !== undefined) verdict = meaning === 'aborted' ? VERDICTS.ignore : ABORTED_OR_TIMED_OUT;
  }
  return withHeaders(verdict, header, timing);
}

/** Whatever the user makes of an answer, the quotas and the wait that it reports still hold. */
export function completeVerdict(own: Verdict, result: Result, timing: () => Timing): FullVerdict {
  const carriers: Fields[] = result.ok ? [Object(result.value)] : causesOf(result.error);
  const header = carriers.map(result.ok ? headersOf : errorHeadersOf).find(Boolean);
  const statedMs = isRefusal(own.outcome) ? carriers.map(statedWaitMs).find(Boolean) : undefined;
  // A handler that returned with no error status has done its work, however slowly or partly.
  const isDone = result.ok && own.outcome === 'overload' && errorStatusIn(carriers[0]!) === undefined;
  const final = !(own.retry ?? !isDone) || undefined;
  return { ...withHeaders(own, header, timing, { statedMs }), final, isDone: isDone ? final : undefined };
}
