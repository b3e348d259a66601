import { expect, test } from 'vitest';
import { Judge } from '../../src/admission/outcomes/judge.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { httpError } from '../support/world.ts';

const clock = new VirtualClock();
const judge = new Judge(undefined, clock, expect.unreachable);
const errorWith = (fields) => Object.assign(new Error('x'), fields);
const cyclic = new Error('x');
cyclic.cause = cyclic;

test.each([
  ['nothing', undefined, 'success'],
  ['null', null, 'success'],
  ['a row with a status', { status: 'failed' }, 'success'],
  ['a 200', new Response(''), 'success'],
  ['a 404', new Response('', { status: 404 }), 'success'],
  ['a 500', new Response('', { status: 500 }), 'failure'],
  ['a 503', new Response('', { status: 503 }), 'overload'],
  ["undici's 429", { statusCode: 429, headers: {} }, 'throttled'],
  ['a throwing getter', Object.defineProperty({}, 'status', { get: expect.unreachable }), 'success'],
])('returned: %s', (_, value, outcome) => {
  expect(judge.verdict({ ok: true, value }).outcome).toBe(outcome);
});

test.each([
  ['a string', 'x', 'failure'],
  ['a 404', httpError(404), 'failure'],
  ["axios's 502", errorWith({ response: { status: 502 } }), 'overload'],
  ["got's 504", errorWith({ response: { statusCode: 504 } }), 'overload'],
  ["the AWS SDK's 503", errorWith({ $metadata: { httpStatusCode: 503 } }), 'overload'],
  ['AWS throttling', errorWith({ name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } }), 'throttled'],
  [
    "fetch's refused connection",
    new TypeError('fetch failed', { cause: errorWith({ code: 'ECONNREFUSED' }) }),
    'overload',
  ],
  ['a reset', errorWith({ code: 'ECONNRESET' }), 'overload'],
  ["PostgreSQL's 53300", errorWith({ code: '53300' }), 'overload'],
  ["pg's pool timeout", new Error('timeout exceeded when trying to connect'), 'overload'],
  ['a unique violation', errorWith({ code: '23505' }), 'failure'],
  ['a timed-out signal', new DOMException('x', 'TimeoutError'), 'overload'],
  [
    'an abort by a timeout',
    errorWith({ name: 'AbortError', cause: new DOMException('x', 'TimeoutError') }),
    'overload',
  ],
  ['an abort', AbortSignal.abort().reason, 'ignore'],
  ['a cycle of causes', cyclic, 'failure'],
])('thrown: %s', (_, error, outcome) => {
  expect(judge.verdict({ ok: false, error }).outcome).toBe(outcome);
});

test.each([
  ['2', 2000],
  ['0.5', 500],
  [new Date(clock.wall() + 7000).toUTCString(), 7000],
  ['86400', 60_000],
  [new Date(clock.wall() - 7000).toUTCString(), undefined],
  ['-1', undefined],
  ['soon', undefined],
])('Retry-After: %s', (header, retryAfterMs) => {
  for (const headers of [new Headers({ 'Retry-After': header }), { 'retry-after': header }]) {
    const error = errorWith({ response: { status: 429, headers } });
    expect(judge.verdict({ ok: false, error })).toEqual({ outcome: 'throttled', retryAfterMs });
  }
});

test("a user's classifier wins; no answer, a bad one or a throw leaves the default", () => {
  const faults = [];
  const own = new Judge(
    ({ value }) => value.answer(),
    clock,
    (fault) => faults.push(fault),
  );
  const verdict = (answer) => own.verdict({ ok: true, value: { status: 503, answer } });
  expect(verdict(() => 'ignore')).toEqual({ outcome: 'ignore' });
  expect(verdict(() => ({ outcome: 'throttled', retryAfterMs: 5 }))).toEqual({ outcome: 'throttled', retryAfterMs: 5 });
  for (const answer of [() => {}, () => 'dropped', undefined, () => Promise.reject(new Error('late'))])
    expect(verdict(answer).outcome).toBe('overload');
  expect(faults).toEqual([expect.stringContaining('dropped'), expect.any(String), expect.stringContaining('promise')]);
});
