// What real clients throw. To teach flyball a client, add a row here and a test of the real package.
import { ABSENT, type Pattern, PRESENT } from './pattern.ts';

export type Meaning =
  | 'throttled'
  | 'overload'
  /** One object is locked. It is worth another try, and says nothing of other calls. */
  | 'contended'
  /** It would fail at any pace, as bad input does. */
  | 'unrelated'
  | 'aborted'
  /** The client reports its timeouts as aborts, with nothing to tell them apart. */
  | 'abortedOrTimedOut';

/** `waitMs` is what the service's own docs ask for, when its answer names no time. */
export type Shape = readonly [meaning: Meaning, pattern: Pattern, waitMs?: number];

/** gRPC's numbers collide with those of DOMException and MongoDB. */
const GRPC = { details: PRESENT, metadata: PRESENT } as const;

const DISCORD = { timeToReset: PRESENT, majorParameter: PRESENT } as const;

/** Some clients give these as the `name`, and others as the `code`. */
const named = (meaning: Meaning, ...names: string[]): Shape[] => [
  [meaning, { name: names }],
  [meaning, { code: names }],
];

/** Too many connections, out of memory, statement timeout, lock timeout, shutting down, starting up. */
const POSTGRES_OVERLOADS = ['53300', '53200', '57014', '55P03', '57P01', '57P03'];

/** What services say in the body of an error, and their SDKs copy to the error itself. */
export const BODY_SHAPES: readonly Shape[] = [
  // OpenAI.
  ['unrelated', { code: 'insufficient_quota' }],
  ['unrelated', { type: 'insufficient_quota' }],
  // Google's REST APIs.
  ['throttled', { 'errors.*.reason': ['rateLimitExceeded', 'userRateLimitExceeded'] }],
  // Stripe.
  ['throttled', { code: 'rate_limit' }],
  ['contended', { code: 'lock_timeout' }],
  // GitHub.
  ['throttled', { message: /secondary rate limit/i }, 60_000],
  ['throttled', { 'errors.*.type': 'RATE_LIMITED' }],
  // Shopify's GraphQL, as it is sent and as its client wraps it.
  ['throttled', { 'errors.*.extensions.code': 'THROTTLED' }],
  ['throttled', { 'errors.graphQLErrors.*.extensions.code': 'THROTTLED' }],
];

/** The first row that matches an error decides, and comes before its body and its HTTP status. */
export const ERROR_SHAPES: readonly Shape[] = [
  ...BODY_SHAPES,

  // Sockets, fetch and undici, and through them got, ky and superagent.
  ...named('overload', 'TimeoutError', 'ETIMEDOUT', 'ESOCKETTIMEDOUT', 'ECONNABORTED', 'ECONNREFUSED', 'ECONNRESET'),
  ['overload', { code: ['EPIPE', 'EHOSTUNREACH', 'ENETUNREACH', 'EAI_AGAIN', 'EMFILE', 'EADDRNOTAVAIL'] }],
  [
    'overload',
    { code: ['UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT', 'UND_ERR_SOCKET'] },
  ],

  // An inner limiter.
  ['overload', { code: ['FLYBALL_QUEUE_FULL', 'FLYBALL_WAIT_TOO_LONG', 'FLYBALL_OUTAGE'] }],
  ['unrelated', { code: 'FLYBALL_COST_TOO_HIGH' }],

  // axios and gaxios.
  ['overload', { 'config.signal.reason.name': 'TimeoutError', response: ABSENT }],
  ['overload', { code: 'ERR_BAD_RESPONSE', message: 'stream has been aborted' }],

  // OpenAI and Anthropic. OpenAI's errors are all named Error.
  ['overload', { name: 'APIConnectionTimeoutError' }],
  ['overload', { 'constructor.name': 'APIConnectionTimeoutError' }],
  ['overload', { type: 'overloaded_error' }],
  ['overload', { 'error.error.type': 'overloaded_error' }],
  ['throttled', { 'error.error.type': 'rate_limit_error' }],
  ['aborted', { name: 'APIUserAbortError' }],
  ['aborted', { 'constructor.name': 'APIUserAbortError' }],

  // AWS throttles with status 400 or 503, and says so only in the name, or in a service's own model.
  ['throttled', { '$retryable.throttling': true }],
  ...named(
    'throttled',
    'BandwidthLimitExceeded',
    'EC2ThrottledException',
    'LimitExceededException',
    'PriorRequestNotComplete',
    'ProvisionedThroughputExceededException',
    'RequestLimitExceeded',
    'RequestThrottled',
    'RequestThrottledException',
    'SlowDown',
    'ThrottledException',
    'Throttling',
    'ThrottlingException',
    'TooManyRequestsException',
    'TransactionInProgressException',
  ),
  ...named('overload', 'RequestTimeout', 'RequestTimeoutException'),

  // grpc-js and google-gax. RESOURCE_EXHAUSTED also stands for a message that is too large.
  ['unrelated', { code: 8, details: /larger than max/, metadata: PRESENT }],
  ['throttled', { code: 8, ...GRPC }],
  // DEADLINE_EXCEEDED, UNAVAILABLE; CANCELLED; INVALID_ARGUMENT, NOT_FOUND, ALREADY_EXISTS, OUT_OF_RANGE.
  ['overload', { code: [4, 14], ...GRPC }],
  ['aborted', { code: 1, ...GRPC }],
  ['unrelated', { code: [3, 5, 6, 11], ...GRPC }],

  // Azure, for a body that is cut short.
  ['overload', { name: 'RestError', code: 'PARSE_ERROR' }],

  // Stripe and Discord.
  ['overload', { type: 'StripeConnectionError' }],
  ['throttled', DISCORD],

  // Slack.
  ['throttled', { code: 'slack_webapi_rate_limited_error' }],
  ['throttled', { code: 'slack_webapi_platform_error', message: /ratelimited$/ }],
  ['throttled', { message: /^A rate limit was exceeded/ }],

  // Elasticsearch.
  ['overload', { name: ['ConnectionError', 'NoLivingConnectionsError'] }],
  ['aborted', { name: 'RequestAbortedError' }],

  // pg and knex. The timeouts of pg have neither a code nor a name. Classes 22 and 23 are bad data and broken constraints.
  ['aborted', { code: '57014', message: /due to user request$/ }],
  ['overload', { code: POSTGRES_OVERLOADS }],
  ['overload', { name: 'KnexTimeoutError' }],
  [
    'overload',
    {
      message: [
        'Connection terminated due to connection timeout',
        'Connection terminated unexpectedly',
        'Query read timeout',
        'timeout exceeded when trying to connect',
        'timeout expired',
      ],
    },
  ],
  ['unrelated', { severity: PRESENT, code: /^2[23]\w{3}$/ }],

  // mysql2.
  [
    'overload',
    {
      code: [
        'ER_CON_COUNT_ERROR',
        'ER_LOCK_WAIT_TIMEOUT',
        'ER_QUERY_TIMEOUT',
        'ER_SERVER_SHUTDOWN',
        'ER_TOO_MANY_USER_CONNECTIONS',
        'ER_USER_LIMIT_REACHED',
        'POOL_CONNLIMIT',
        'POOL_ENQUEUELIMIT',
        'PROTOCOL_CONNECTION_LOST',
        'PROTOCOL_SEQUENCE_TIMEOUT',
      ],
    },
  ],
  ['unrelated', { sqlState: /^2[23]/ }],

  // Prisma: unreachable, two timeouts, closed, no connection from the pool, too many connections.
  ['overload', { code: ['P1001', 'P1002', 'P1008', 'P1017', 'P2024', 'P2037'] }],
  ['overload', { code: 'P2028', message: /Unable to start a transaction/ }],
  ['overload', { 'meta.driverAdapterError.cause.originalCode': POSTGRES_OVERLOADS }],
  // A value too long, a broken unique or foreign key, no such record.
  ['unrelated', { code: ['P2000', 'P2002', 'P2003', 'P2025'] }],

  // MongoDB. 50 and 262 are time limits, and 11000 is a duplicate key.
  [
    'overload',
    {
      name: [
        'MongoNetworkTimeoutError',
        'MongoOperationTimeoutError',
        'MongoPoolClearedError',
        'MongoServerSelectionError',
        'MongoWaitQueueTimeoutError',
      ],
    },
  ],
  ['overload', { code: [50, 262], name: /^Mongo/ }],
  ['overload', { 'errorLabels.*': 'SystemOverloadedError' }],
  ['unrelated', { code: 11_000, name: /^Mongo/ }],

  // ioredis, and redis, whose errors are all named Error.
  ['overload', { name: 'MaxRetriesPerRequestError' }],
  ['overload', { message: /^(Command timed out$|Connection is closed\.$|Stream isn't writeable|OOM )/ }],
  [
    'overload',
    {
      'constructor.name': [
        'ClientOfflineError',
        'ConnectionTimeoutError',
        'SocketClosedUnexpectedlyError',
        'SocketTimeoutError',
        'TimeoutError',
      ],
    },
  ],

  // node-fetch and Azure have an AbortError of their own. Node's has a code.
  ['abortedOrTimedOut', { 'constructor.name': 'AbortError', code: ABSENT }],
  ...named('aborted', 'AbortError', 'ERR_CANCELED'),
];

const each = (meaning: Meaning, ...statuses: number[]): [number, Meaning][] =>
  statuses.map((status) => [status, meaning]);

/** Cloudflare answers 521 to 524 for an origin that is down or too slow. */
export const STATUSES: ReadonlyMap<number | undefined, Meaning> = new Map([
  ...each('throttled', 429),
  ...each('overload', 408, 502, 503, 504, 521, 522, 523, 524, 529),
  ...each('unrelated', 400, 404, 405, 410, 413, 414, 415, 422),
]);

/** Where an error or its body gives the time to wait, the milliseconds in a number there, and for whom. */
export const WAIT_FIELDS: readonly (readonly [path: string, unitMs: number, only?: Pattern])[] = [
  ['retryAfter', 1, DISCORD],
  // Slack, Shopify, Discord's body, Cosmos, MongoDB.
  ['retryAfter', 1000],
  ['response.retryAfter', 1000],
  ['retry_after', 1000],
  ['retryAfterInMs', 1],
  ['errorResponse.baseBackoffMS', 1],
  // Google's RetryInfo: in a body, from the older Gemini SDK, and from google-gax.
  ['details.*.retryDelay', 1000],
  ['errorDetails.*.retryDelay', 1000],
  ['statusDetails.*.retryDelay.seconds', 1000],
];
