import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Judge } from '../../src/core/outcomes/judge.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const clock = new VirtualClock();
const judge = new Judge(undefined, { clock, reportFault: expect.unreachable });
const verdictOf = (status, headers) => judge.verdict({ ok: true, value: { status, headers } });
const inSeconds = (seconds) => new Date(clock.wall() + 1000 * seconds);
const threeParts = (reset, prefix = 'X-RateLimit', remaining = '7') => ({
  [`${prefix}-Limit`]: '100',
  [`${prefix}-Remaining`]: remaining,
  [`${prefix}-Reset`]: String(reset),
});

test.each([
  ['IETF draft 6', threeParts(30, 'RateLimit')],
  ['the same, with policies after the limit', { ...threeParts(30, 'RateLimit'), 'RateLimit-Limit': '100, 100;w=60' }],
  ['draft 7', { RateLimit: 'limit=100, remaining=7, reset=30' }],
  ['draft 8', { RateLimit: '"day";r=7;t=30', 'RateLimit-Policy': '"other";q=5;w=1, "day";q=100;w=60' }],
  ['the same, with only the window', { RateLimit: '"day"; r=7', 'RateLimit-Policy': '"day"; q=100; w=30' }],
  ['epoch seconds', threeParts(inSeconds(30) / 1000)],
  ['epoch milliseconds', threeParts(+inSeconds(30))],
  ['an ISO time', threeParts(inSeconds(30).toISOString())],
  ['an HTTP date', threeParts(inSeconds(30).toUTCString(), 'X-Rate-Limit')],
  [
    'a server whose clock is an hour behind',
    { ...threeParts(inSeconds(-3570) / 1000), Date: inSeconds(-3600).toUTCString() },
  ],
  ['Discord', { ...threeParts(inSeconds(99) / 1000), 'X-RateLimit-Reset-After': '30.0' }],
  ['two families at once', { ...threeParts(30, 'RateLimit'), ...threeParts(inSeconds(30) / 1000) }],
])('a quota on a success: %s', (_, headers) => {
  for (const form of [headers, new Headers(headers)]) {
    const { outcome, retryAfterMs, quotas } = verdictOf(200, form);
    expect([outcome, retryAfterMs]).toEqual(['success', undefined]);
    expect(quotas).toMatchObject([{ unit: 'requests', limit: 100, remaining: 7, resetInMs: 30_000 }]);
  }
});

test("OpenAI's and Anthropic's quotas, each in its own unit", () => {
  const openAi = {
    'x-ratelimit-remaining-requests': '499',
    'x-ratelimit-reset-requests': '120ms',
    'x-ratelimit-remaining-tokens': '10',
    'x-ratelimit-reset-tokens': '6m1.5s',
  };
  expect(verdictOf(200, openAi).quotas).toMatchObject([
    { unit: 'requests', remaining: 499, resetInMs: 120, refills: true },
    { unit: 'tokens', remaining: 10, resetInMs: 361_500, refills: true },
  ]);
  const anthropic = {
    'anthropic-ratelimit-output-tokens-limit': '8000',
    'anthropic-ratelimit-output-tokens-remaining': '4000',
    'anthropic-ratelimit-output-tokens-reset': inSeconds(30).toISOString(),
  };
  expect(verdictOf(200, anthropic).quotas).toMatchObject([{ unit: 'output-tokens', limit: 8000, resetInMs: 30_000 }]);
});

test.each([
  ['a negative count', threeParts(30, 'X-RateLimit', '-1')],
  ['words', threeParts('soon')],
  ['a reset years ahead', threeParts(inSeconds(1e8) / 1000)],
  ['a reset long past', threeParts(inSeconds(-600) / 1000)],
  ['no reset', { 'x-ratelimit-remaining': '0' }],
  ['a limit of 0', { ...threeParts(30, 'X-RateLimit', '0'), 'X-RateLimit-Limit': '0' }],
  ['an answer from a cache', { ...threeParts(30), Age: '20' }],
  ['a quota of calls at once', { RateLimit: '"a";r=0;t=30', 'RateLimit-Policy': '"a";q=5;qu="concurrent-requests"' }],
])('passed over: %s', (_, headers) => {
  expect(verdictOf(200, headers)).toEqual({ outcome: 'success' });
});

test.each([
  [429, { 'retry-after-ms': '250', 'retry-after': '1' }, 250],
  [429, { 'x-ms-retry-after-ms': '250' }, 250],
  [503, { 'x-amz-retry-after': '250' }, 250],
  [429, { 'retry-after': ['2', '2'] }, 2000],
  [429, { 'x-ratelimit-reset': '30' }, 30_000],
  [403, threeParts(inSeconds(1800) / 1000, 'X-RateLimit', '0'), 1_800_000],
  [429, { RateLimit: '"a";r=0;t=30, "b";r=5;t=900' }, 30_000],
  [429, { RateLimit: '"a";r=0;t=30', 'Retry-After': '5' }, 5000],
  [429, { 'x-rate-limit-reset-tokens': '30s' }, 30_000],
  [429, { 'ratelimit-tokens-remaining': '0', 'ratelimit-tokens-reset': '30' }, 30_000],
  [429, { 'x-ratelimit-remaining-requests-day': '0', 'x-ratelimit-reset-requests-day': '30' }, 30_000],
  // Something else than this quota refused the call.
  [429, threeParts(30), undefined],
  [503, { 'x-ratelimit-reset': '30' }, undefined],
])('the wait of a %d with %j', (status, headers, retryAfterMs) => {
  expect(verdictOf(status, headers).retryAfterMs).toBe(retryAfterMs);
});

test('no header gives a figure that is not a finite number, or spoils the outcome', () => {
  const names = ['retry-after', 'ratelimit', 'ratelimit-policy', 'date', ...Object.keys(threeParts(0))];
  const pieces = fc.constantFrom(
    '0',
    '9',
    '1e9',
    '999999999',
    '-',
    '.',
    ',',
    ';',
    'r=',
    't=',
    'w=',
    's',
    'm',
    '"',
    ' ',
  );
  const headers = fc.dictionary(fc.constantFrom(...names), fc.string({ unit: pieces, maxLength: 6 }));
  const isSane = (each) => {
    const { outcome, retryAfterMs = 0, quotas = [] } = verdictOf(429, each);
    const figures = quotas.flatMap(({ remaining, limit = 0, resetInMs }) => [remaining, limit, resetInMs]);
    return outcome === 'throttled' && [retryAfterMs, ...figures].every((figure) => figure >= 0 && figure < Infinity);
  };
  fc.assert(fc.property(headers, isSane), { seed: 1, numRuns: 2000 });
});
