import { expect, test } from 'vitest';
import { Comparison } from '../../src/laws/comparison.ts';

/** A closed loop in front of a line with `servers` workers. `pace` stretches calls as time passes. */
function compare({ limits, servers = 20, turns = 12, seed = 1, pace = (_now) => 1, fails = (_load) => false }) {
  let state = seed * 7919;
  const uniform = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  const comparison = new Comparison(0);
  const freeAt = Array.from({ length: servers }, () => 0);
  const running = [];
  const worse = new Set();
  for (let now = 0, done = 0; done < turns; ) {
    while (running.length < limits[comparison.side]) {
      const server = freeAt.indexOf(Math.min(...freeAt));
      const end = (freeAt[server] = Math.max(now, freeAt[server]) - 100 * pace(now) * Math.log(uniform()));
      running.push({ now: end, latencyMs: end - now, outcome: fails(running.length) ? 'failure' : 'success' });
    }
    const call = running.sort((a, b) => b.now - a.now).pop();
    now = call.now;
    if (!comparison.record(call)) continue;
    done = comparison.result().turns;
    worse.add(comparison.plainlyWorse);
  }
  return { ...comparison.result(), worse };
}

const covers = ({ low, high }, truth) => low <= truth && truth <= high;
const seeds = Array.from({ length: 40 }, (_, i) => i + 1);

test.each([
  ['equal limits', { limits: { incumbent: 10, challenger: 10 } }, 1, 1],
  ['room to spare', { limits: { incumbent: 8, challenger: 16 } }, 2, 1],
  ['a full downstream', { limits: { incumbent: 20, challenger: 40 } }, 1, 2],
  ['calls that slow down', { limits: { incumbent: 8, challenger: 16 }, pace: (now) => 1 + now / 5000 }, 2, 1],
])('with %s, the intervals hold the truth nine times in ten or more', (_name, options, throughput, latency) => {
  const results = seeds.map((seed) => compare({ ...options, seed }));
  expect(results.filter((result) => covers(result.throughput, throughput)).length).toBeGreaterThanOrEqual(36);
  expect(results.filter((result) => covers(result.latency, latency)).length).toBeGreaterThanOrEqual(36);
  expect(Math.max(...results.map(({ throughput: { low, high } }) => high / low))).toBeLessThan(2);
});

test('it gives no interval before three turns', () => {
  const { throughput } = compare({ limits: { incumbent: 8, challenger: 16 }, turns: 2 });
  expect(throughput).toMatchObject({ low: 0, high: Infinity });
});

test('it names the side that is plainly worse, and no side where they are alike', () => {
  const fails = (load) => load >= 10;
  expect(compare({ limits: { incumbent: 8, challenger: 16 }, fails, turns: 3 }).worse).not.toContain('incumbent');
  expect(compare({ limits: { incumbent: 20, challenger: 200 }, turns: 6 }).worse).toContain('challenger');
  expect([...compare({ limits: { incumbent: 8, challenger: 16 } }).worse]).toEqual([undefined]);
});

test('a side that finishes nothing still gives up its turn', () => {
  const comparison = new Comparison(0);
  for (let now = 10; comparison.side === 'incumbent'; now += 10)
    comparison.record({ now, latencyMs: 10, outcome: 'success' });
  expect(comparison.advance(60_000)).toBe(true);
  expect(comparison.side).toBe('incumbent');
});
