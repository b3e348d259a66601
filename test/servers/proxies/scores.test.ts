import { beforeAll, expect, test } from 'vitest';
import { CASES } from '../../../bench/proxies/cases.ts';
import { measure, summarize } from '../../../bench/proxies/measure.ts';

/** Below the benchmark's figures, since the ramp weighs more in a short run and the machine may be busy. */
const ENFORCE = { mean: 0.8, lowest: 0.5 };

let figures;
beforeAll(async () => {
  figures = await measure(CASES, ['enforce', 'unchanged', 'tuned'], { seconds: 40 });
});

const scores = (contender) => figures.filter((each) => each.contender === contender);
const listed = (contender) =>
  scores(contender)
    .map(({ name, score }) => `${name} ${score.toFixed(2)}`)
    .join(', ');

test('a well-tuned setting gets what each proxy allows', () => {
  expect(summarize(figures, 'tuned').lowest, listed('tuned')).toBeGreaterThan(0.8);
});

test('the proxies refuse the starting number where it is too much', () => {
  const refused = scores('unchanged').filter(({ failedShare }) => failedShare > 0.3);
  expect(refused.map(({ name }) => name)).toEqual([
    'limit_req-nodelay',
    'limit_req-small-burst',
    'limit_conn',
    'http_req_rate',
  ]);
});

test('enforce, with its defaults, finds what they allow', () => {
  const { mean, lowest } = summarize(figures, 'enforce');
  expect(mean, listed('enforce')).toBeGreaterThanOrEqual(ENFORCE.mean);
  expect(lowest, listed('enforce')).toBeGreaterThanOrEqual(ENFORCE.lowest);
});
