import type { Outcome } from '../../control/law.ts';

/** How a handler ended. */
export type Result<Value = unknown> =
  { readonly ok: true; readonly value: Value } | { readonly ok: false; readonly error: unknown };

export interface Verdict {
  readonly outcome: Outcome;
  /** How long the downstream asked to be left alone. */
  readonly retryAfterMs?: number | undefined;
}

/** Returning nothing leaves the result to the default rules. */
export type Classify = (result: Result) => Outcome | Verdict | undefined;

export const VERDICTS: Readonly<Record<Outcome, Verdict>> = {
  success: { outcome: 'success' },
  failure: { outcome: 'failure' },
  overload: { outcome: 'overload' },
  throttled: { outcome: 'throttled' },
  ignore: { outcome: 'ignore' },
};

const OVERLOAD_STATUSES = new Set([408, 502, 503, 504, 529]);

/** Values of an error's `code` or `name`. */
const OVERLOAD_MARKS = new Set<unknown>([
  'TimeoutError',
  'ETIMEDOUT',
  'ESOCKETTIMEDOUT',
  'ECONNABORTED',
  'ECONNREFUSED',
  'ECONNRESET',
  'EPIPE',
  'EHOSTUNREACH',
  'ENETUNREACH',
  'EAI_AGAIN',
  'EMFILE',
  'EADDRNOTAVAIL',
  'UND_ERR_CONNECT_TIMEOUT',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
  'UND_ERR_SOCKET',
  // PostgreSQL: too many connections, out of memory, statement timeout, shutting down, starting up.
  '53300',
  '53200',
  '57014',
  '57P01',
  '57P03',
  'ER_CON_COUNT_ERROR',
  'ER_TOO_MANY_USER_CONNECTIONS',
  'PROTOCOL_CONNECTION_LOST',
  'KnexTimeoutError',
  'FLYBALL_QUEUE_FULL',
]);

/** AWS services throttle with status 400 or 503, and say so only in the name. */
const THROTTLE_MARKS = new Set<unknown>([
  'Throttling',
  'ThrottlingException',
  'ThrottledException',
  'TooManyRequestsException',
  'SlowDown',
  'RequestLimitExceeded',
  'ProvisionedThroughputExceededException',
]);

/** The timeouts of `pg` have neither a code nor a name. */
const OVERLOAD_MESSAGES = new Set<unknown>([
  'timeout exceeded when trying to connect',
  'Connection terminated due to connection timeout',
  'Connection terminated unexpectedly',
  'Query read timeout',
]);

const ABORT_MARKS = new Set<unknown>(['AbortError', 'ERR_CANCELED']);

/** `fetch` and ORMs wrap the telling error; the bound also ends a cycle. */
const DEEPEST_CAUSE = 4;

/** The fields in which HTTP clients put a status and headers. */
interface Carrier {
  readonly status?: unknown;
  readonly statusCode?: unknown;
  readonly headers?: { readonly get?: (name: string) => unknown; readonly [name: string]: unknown };
  readonly response?: Carrier;
  readonly $response?: Carrier;
  readonly $metadata?: { readonly httpStatusCode?: unknown };
  readonly code?: unknown;
  readonly name?: unknown;
  readonly message?: unknown;
  readonly cause?: unknown;
}

const isCarrier = (value: unknown): value is Carrier => typeof value === 'object' && value !== null;

function statusOf(carrier: Carrier): number | undefined {
  if (typeof carrier.status === 'number') return carrier.status;
  const { response } = carrier;
  const status = carrier.statusCode ?? response?.status ?? response?.statusCode ?? carrier.$metadata?.httpStatusCode;
  return typeof status === 'number' ? status : undefined;
}

function withRetryAfter(outcome: Outcome, carrier: Carrier, wall: () => number): Verdict {
  const headers = carrier.headers ?? carrier.response?.headers ?? carrier.$response?.headers;
  const header =
    typeof headers?.get === 'function'
      ? headers.get('retry-after')
      : (headers?.['retry-after'] ?? headers?.['Retry-After']);
  if (typeof header !== 'string' && typeof header !== 'number') return VERDICTS[outcome];
  const seconds = Number(header);
  // oxlint-disable-next-line no-restricted-globals -- parses a date, reads no clock
  const retryAfterMs = Number.isNaN(seconds) ? Date.parse(String(header)) - wall() : seconds * 1000;
  return retryAfterMs > 0 ? { outcome, retryAfterMs } : VERDICTS[outcome];
}

function refusal(status: number | undefined, carrier: Carrier, wall: () => number): Verdict | undefined {
  if (status === 429) return withRetryAfter('throttled', carrier, wall);
  return status !== undefined && OVERLOAD_STATUSES.has(status) ? withRetryAfter('overload', carrier, wall) : undefined;
}

function classifyValue(value: unknown, wall: () => number): Verdict {
  if (!isCarrier(value)) return VERDICTS.success;
  const status = statusOf(value);
  if (status === undefined) return VERDICTS.success;
  // A returned 404 is a healthy answer.
  return refusal(status, value, wall) ?? (status >= 500 && status < 600 ? VERDICTS.failure : VERDICTS.success);
}

function classifyError(error: unknown, wall: () => number): Verdict {
  let aborted = false;
  for (let link = error, depth = 0; isCarrier(link) && depth <= DEEPEST_CAUSE; link = link.cause, depth++) {
    const { code, name, message } = link;
    if (THROTTLE_MARKS.has(name) || THROTTLE_MARKS.has(code)) return withRetryAfter('throttled', link, wall);
    const refused = refusal(statusOf(link), link, wall);
    if (refused) return refused;
    if (OVERLOAD_MARKS.has(name) || OVERLOAD_MARKS.has(code) || OVERLOAD_MESSAGES.has(message))
      return VERDICTS.overload;
    // Looks on, since Node reports a timed-out signal as an abort whose cause is the timeout.
    aborted ||= ABORT_MARKS.has(name) || ABORT_MARKS.has(code);
  }
  return aborted ? VERDICTS.ignore : VERDICTS.failure;
}

export function defaultVerdict(result: Result, wall: () => number): Verdict {
  return result.ok ? classifyValue(result.value, wall) : classifyError(result.error, wall);
}

/** Checks a user's answer, and throws if it is none of the outcomes. */
export function toVerdict(answer: Outcome | Verdict): Verdict {
  const verdict = typeof answer === 'string' ? { outcome: answer } : answer;
  if (Object.hasOwn(VERDICTS, verdict.outcome)) return verdict;
  throw new TypeError(`it returned ${verdict.outcome}, which is not one of ${Object.keys(VERDICTS).join(', ')}`);
}
