import { expect, test } from 'vitest';
import { mostInSpan, tokens } from '../support/quotas.ts';
import { setUp } from './support.ts';

function withQuotas(quotas, options) {
  const world = setUp();
  const starts = [];
  const start = (source, amountOf = () => 1) =>
    world.start(source, {
      quotas,
      cost: (job) => ({ tokens: amountOf(job) }),
      handler: (job) => starts.push({ at: world.clock.time, amount: amountOf(job) }) && world.clock.sleep(100),
      ...options,
    });
  return { ...world, starts, start };
}

test.each(['fixed', 'enforce'])('a %s worker fetches no more jobs than a quota of calls has room for', async (mode) => {
  const { clock, queue, start, starts } = withQuotas([{ limit: 10, perMs: 5000 }], { mode, cost: undefined });
  const source = queue({}, 30).add(1000);
  start(source);
  await clock.advance(100_000);
  expect(mostInSpan(starts, 5000)).toBe(10);
  expect(starts.length).toBeGreaterThanOrEqual(0.97 * 200);
  expect(source.out).toBe(0);
});

test.each(['fixed', 'enforce'])('a %s worker keeps to a quota of tokens, and few jobs wait for it', async (mode) => {
  const { clock, queue, start, starts } = withQuotas([tokens(30_000, 10_000), { limit: 500, perMs: 10_000 }], { mode });
  const source = queue({}, 30).add(5000);
  start(source, ({ id }) => 100 + ((id * 377) % 900));
  await clock.advance(197_000);
  expect(mostInSpan(starts, 10_000)).toBeLessThanOrEqual(30_000);
  expect(starts.reduce((sum, { amount }) => sum + amount, 0)).toBeGreaterThanOrEqual(0.97 * 600_000);
  expect(source.out).toBeLessThanOrEqual(4);
});

test('jobs that come to idle long polls keep to the quota too', async () => {
  const { clock, queue, start, starts } = withQuotas([{ limit: 2, perMs: 20_000 }], {
    name: 'shared',
    cost: undefined,
  });
  const sources = [queue(), queue(), queue()];
  for (const source of sources) start(source);
  await clock.advance(30_000);
  for (const source of sources) source.add(2);
  await clock.advance(90_000);
  expect(starts).toHaveLength(6);
  expect(mostInSpan(starts, 20_000)).toBe(2);
});

test("another worker's cheap jobs do not starve a costly one", async () => {
  const { clock, queue, start, starts, codes } = withQuotas(undefined, {
    name: 'shared',
    get quotas() {
      return [tokens(100)];
    },
  });
  const costly = queue();
  start(queue().add(10_000));
  start(costly, () => 100);
  clock.after(1500, () => costly.add(1));
  await clock.advance(10_000);
  expect(costly.reports).toHaveLength(1);
  expect(mostInSpan(starts, 1000)).toBe(100);
  expect(codes()).toEqual([]);
});

test('a job whose cost is bad, or can never fit, fails without running', async () => {
  const { clock, queue, start, starts } = withQuotas([tokens(100)]);
  const source = queue().add(4);
  start(source, ({ id }) => [101, -1, undefined, 5][id] ?? JSON.parse('{'));
  await clock.advance(500);
  const ends = source.reports.map(({ result }) => result.ok || (result.error.code ?? result.error.name));
  expect(ends).toEqual(['FLYBALL_COST_TOO_HIGH', 'FLYBALL_BAD_OPTION', 'SyntaxError', true]);
  expect(starts).toHaveLength(1);
});

test('lowering the quota fails a waiting job that no longer fits', async () => {
  const { clock, queue, start } = withQuotas([tokens(100, 60_000)]);
  const source = queue().add(2);
  const worker = start(source, ({ id }) => [40, 90][id]);
  await clock.advance(1000);
  worker.update({ quotas: [tokens(50, 60_000)] });
  await clock.advance(1000);
  expect(source.reports.map(({ result }) => result.error?.code)).toEqual([undefined, 'FLYBALL_COST_TOO_HIGH']);
});

test.each([
  ['hands back', { handBack() {} }, 1],
  ['finishes, within the quota,', {}, 2],
])('a close %s the jobs that wait for room', async (_, members, finished) => {
  const { clock, queue, start, starts, finish } = withQuotas([tokens(100, 10_000)], { mode: 'enforce' });
  const source = queue(members).add(2);
  const worker = start(source, ({ id }) => [10, 95][id]);
  await clock.advance(1000);
  expect(source.out).toBe(1);
  await finish(worker.close());
  expect(source.reports).toHaveLength(finished);
  expect(mostInSpan(starts, 10_000)).toBeLessThanOrEqual(100);
  expect(clock.keepingAlive).toBe(0);
});
