import { request } from 'undici';
import { describe, expect, test } from 'vitest';
import { freePort } from '../../../servers/support/index.ts';
import { createJudge, load, reply, serve, urlOf, verdictOf } from './support.ts';

const [axios, got, ky, nodeFetch, superagent, OpenAI, Anthropic, Stripe] = await Promise.all(
  ['axios', 'got', 'ky', 'node-fetch', 'superagent', 'openai', '@anthropic-ai/sdk', 'stripe'].map(
    async (name) => (await load(name)).default,
  ),
);
const [aws, azure, cosmos, elastic, gaxios, octokit, slack] = await Promise.all(
  [
    '@aws-sdk/client-dynamodb',
    '@azure/core-rest-pipeline',
    '@azure/cosmos',
    '@elastic/elasticsearch',
    'gaxios',
    '@octokit/request',
    '@slack/web-api',
  ].map((name) => load(name)),
);

const withBody = async (response) => ({
  status: response.status,
  headers: response.headers,
  text: await response.text(),
});
const signalOf = ({ signal, timeout }) => signal ?? (timeout && AbortSignal.timeout(timeout));
const model = (Client, baseURL, timeout) => new Client({ baseURL, apiKey: 'dummy', maxRetries: 0, timeout });
const PROMPT = { model: 'any', max_tokens: 1, messages: [] };

/** Each makes one call with its own retries off. `timeout` is the client's own option, where it has one. */
const CLIENTS = {
  fetch: (url, options) => fetch(url, { signal: signalOf(options) }).then(withBody),
  undici: (url, options) =>
    request(url, { signal: signalOf(options) }).then((answer) => answer.body.text().then(() => answer)),
  'node-fetch': (url, options) => nodeFetch(url, { signal: signalOf(options) }).then(withBody),
  axios: (url, options) => axios.get(url, { ...options, proxy: false }),
  got: (url, { signal, timeout }) => got(url, { signal, timeout: { request: timeout }, retry: { limit: 0 } }),
  ky: (url, options) => ky(url, { ...options, retry: 0 }).then(withBody),
  superagent: (url, { timeout }) => superagent.get(url).timeout(timeout ?? 0),
  gaxios: (url, options) => gaxios.request({ url, ...options, noProxy: [url] }),
  openai: (url, { signal, timeout }) =>
    model(OpenAI, url, timeout).chat.completions.create(PROMPT, { signal }).withResponse(),
  anthropic: (url, { signal, timeout }) =>
    model(Anthropic, url, timeout).messages.create(PROMPT, { signal }).withResponse(),
  octokit: (url, options) => octokit.request('GET /', { baseUrl: url, request: { signal: signalOf(options) } }),
  aws: (endpoint, { signal, timeout }) =>
    new aws.DynamoDBClient({
      endpoint,
      region: 'us-east-1',
      credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
      maxAttempts: 1,
      requestHandler: { requestTimeout: timeout, throwOnRequestTimeout: true },
    }).send(new aws.ListTablesCommand({}), { abortSignal: signal }),
  azure: (url, { signal, timeout }) =>
    azure
      .createDefaultHttpClient()
      .sendRequest(azure.createPipelineRequest({ url, timeout, abortSignal: signal, allowInsecureConnection: true })),
  stripe: (url, { timeout }) => {
    const { hostname: host, port } = new URL(url);
    return new Stripe('sk_test_dummy', {
      host,
      port,
      protocol: 'http',
      timeout,
      maxNetworkRetries: 0,
    }).balance.retrieve();
  },
  slack: (url, { timeout, rejectRateLimitedCalls = true }) =>
    new slack.WebClient('dummy', {
      slackApiUrl: `${url}/`,
      timeout,
      rejectRateLimitedCalls,
      retryConfig: { retries: 0 },
      logLevel: 'error',
    }).api.test(),
  elasticsearch: (node, { signal, timeout }) =>
    new elastic.Client({ node, maxRetries: 0 }).info({}, { signal, requestTimeout: timeout }),
  cosmos: (endpoint) =>
    new cosmos.CosmosClient({
      endpoint,
      key: btoa('dummy'),
      connectionPolicy: { enableEndpointDiscovery: false, retryOptions: { maxRetryAttemptCount: 0 } },
    })
      .database('any')
      .read(),
};

const ERROR = { error: { message: 'no' } };
const hang = () => {};
const answerOf = async (name, respond, options = {}) => {
  const url = await serve(respond);
  return verdictOf(() => CLIENTS[name](url, options));
};
const allBut = (...names) => Object.keys(CLIENTS).filter((name) => !names.includes(name));

describe('every client', () => {
  test.each(allBut('cosmos'))('%s: 429 and 503, with their waits', async (name) => {
    const answerTo = (status) => answerOf(name, reply(status, { 'retry-after': '2' }, ERROR));
    expect(await answerTo(429)).toMatchObject({ outcome: 'throttled', retryAfterMs: 2000 });
    expect(await answerTo(503)).toMatchObject({ outcome: 'overload', retryAfterMs: 2000 });
  });

  test.each(allBut('cosmos'))('%s: a connection that is refused, or closed', async (name) => {
    const nobody = urlOf(await freePort());
    expect((await verdictOf(() => CLIENTS[name](nobody, {}))).outcome).toBe('overload');
    expect((await answerOf(name, ({ socket }) => socket.destroy())).outcome).toBe('overload');
  });

  test.each(allBut('cosmos', 'node-fetch', 'azure'))('%s: a timeout', async (name) => {
    expect((await answerOf(name, hang, { timeout: 100 })).outcome).toBe('overload');
  });

  test.each(allBut('cosmos', 'superagent', 'stripe', 'slack'))('%s: an abort', async (name) => {
    const caller = new AbortController();
    expect((await answerOf(name, () => caller.abort(), { signal: caller.signal })).outcome).toBe('ignore');
  });

  test.each(allBut('fetch', 'undici', 'node-fetch', 'azure'))('%s: a thrown 422 is unrelated to load', async (name) => {
    expect(await answerOf(name, reply(422, {}, ERROR))).toMatchObject({ outcome: 'failure', unrelatedToLoad: true });
  });

  // The others keep a success's headers from their caller.
  test.each(allBut('aws', 'stripe', 'slack', 'elasticsearch', 'cosmos'))('%s: the quota on a success', async (name) => {
    const verdict = await answerOf(name, reply(200, { 'X-RateLimit-Remaining': '7', 'X-RateLimit-Reset': '30' }));
    expect(verdict).toMatchObject({ outcome: 'success', quotas: [{ remaining: 7, resetInMs: 30_000 }] });
  });
});

test.each(['axios', 'gaxios', 'got', 'aws', 'elasticsearch'])('%s: AbortSignal.timeout', async (name) => {
  expect((await answerOf(name, hang, { signal: AbortSignal.timeout(100) })).outcome).toBe('overload');
});

test.each(['node-fetch', 'azure'])('%s: a timeout looks like an abort, until it repeats', async (name) => {
  const url = await serve(hang);
  const error = await CLIENTS[name](url, { timeout: 100 }).catch((thrown) => thrown);
  let now = 0;
  const judge = createJudge({ now: () => (now += 100) });
  const outcomes = [100, 101].map((latencyMs) => judge.verdict({ ok: false, error }, latencyMs).outcome);
  expect(outcomes).toEqual(['ignore', 'overload']);
});

test.each(['fetch', 'node-fetch', 'axios', 'got', 'azure'])('%s: a body that is cut short', async (name) => {
  const cutShort = (_request, response) =>
    response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy());
  expect((await answerOf(name, cutShort)).outcome).toBe('overload');
});

const throttled = (retryAfterMs) => ({ outcome: 'throttled', ...(retryAfterMs && { retryAfterMs }) });
const awsError = (name) => reply(400, {}, { __type: `com.amazonaws.dynamodb.v20120810#${name}` });
const googleError = { error: { code: 403, message: 'no', errors: [{ reason: 'userRateLimitExceeded' }] } };

test.each([
  ['fetch', '403 with Retry-After', reply(403, { 'retry-after': '2' }), throttled(2000)],
  ['fetch', 'Retry-After twice', reply(429, { 'retry-after': ['2', '2'] }), throttled(2000)],
  ['undici', 'Retry-After twice', reply(429, { 'retry-after': ['2', '2'] }), throttled(2000)],
  ['fetch', "Cloudflare's 522", reply(522), { outcome: 'overload' }],
  ['openai', 'retry-after-ms', reply(429, { 'retry-after-ms': '250' }, ERROR), throttled(250)],
  [
    'openai',
    'out of credit',
    reply(429, {}, { error: { code: 'insufficient_quota' } }),
    { outcome: 'failure', unrelatedToLoad: true },
  ],
  ['anthropic', '529', reply(529, {}, ERROR), { outcome: 'overload' }],
  ['aws', 'ThrottlingException', awsError('ThrottlingException'), throttled()],
  ['aws', 'RequestThrottled', awsError('RequestThrottled'), throttled()],
  ['aws', 'LimitExceededException', awsError('LimitExceededException'), throttled()],
  ['aws', 'RequestTimeout', awsError('RequestTimeout'), { outcome: 'overload' }],
  ['gaxios', 'a rate limit as 403', reply(403, {}, googleError), throttled()],
  ['azure', 'x-ms-retry-after-ms', reply(429, { 'x-ms-retry-after-ms': '250' }), throttled(250)],
  ['cosmos', '429', reply(429, { 'x-ms-retry-after-ms': '250' }), throttled(250)],
  ['cosmos', '408', reply(408), { outcome: 'overload' }],
  ['stripe', 'a rate limit as 400', reply(400, {}, { error: { code: 'rate_limit' } }), throttled()],
  [
    'octokit',
    'the secondary limit',
    reply(403, {}, { message: 'You have exceeded a secondary rate limit.' }),
    throttled(60_000),
  ],
  [
    'octokit',
    'the primary limit',
    reply(403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '900' }),
    throttled(900_000),
  ],
  ['octokit', "GraphQL's limit", reply(403, {}, { errors: [{ type: 'RATE_LIMITED' }] }), throttled()],
  ['octokit', 'a plain 403', reply(403, { 'x-ratelimit-remaining': '9' }), { outcome: 'failure' }],
  [
    'stripe',
    'a locked object',
    reply(429, {}, { error: { code: 'lock_timeout' } }),
    { outcome: 'overload', unrelatedToLoad: true },
  ],
  ['axios', "Gemini's retryDelay", reply(429, {}, { error: { details: [{ retryDelay: '1.5s' }] } }), throttled(1500)],
  ['slack', 'a limit in a 200', reply(200, {}, { ok: false, error: 'ratelimited' }), throttled()],
])('%s: %s', async (name, _, respond, verdict) => {
  expect(await answerOf(name, respond)).toMatchObject(verdict);
});

test('aws: an error that only its model marks as throttling', async () => {
  const error = new aws.DynamoDBServiceException({
    name: 'Busy',
    $fault: 'client',
    $metadata: { httpStatusCode: 400 },
  });
  const verdict = await verdictOf(() => Promise.reject(Object.assign(error, { $retryable: { throttling: true } })));
  expect(verdict.outcome).toBe('throttled');
});

test('slack: 429, with its retries used up', async () => {
  const verdict = await answerOf('slack', reply(429, { 'retry-after': '0' }), { rejectRateLimitedCalls: false });
  expect(verdict.outcome).toBe('throttled');
});

test('anthropic: overloaded within a stream', async () => {
  const event = JSON.stringify({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } });
  const url = await serve((_request, response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`event: error\ndata: ${event}\n\n`),
  );
  const verdict = await verdictOf(() => model(Anthropic, url).messages.stream(PROMPT).finalMessage());
  expect(verdict.outcome).toBe('overload');
});
