import { describe, expect, test } from 'vitest';
import { contenderNamed } from '../bench/simulator/contenders.ts';
import { scenarios } from '../bench/simulator/scenarios.ts';
import { trial } from '../bench/simulator/trial.ts';

const scoreOf = async (law, name, seed = 1) => (await trial(contenderNamed(law), scenarios[name], seed)).score;

describe('the default law keeps its score', () => {
  // The scenarios that are quickest to simulate. `npm run bench -- simulator` runs them all.
  test.each([
    ['short-job', 0.91],
    ['born-flooded', 0.95],
    ['slow-jobs', 0.94],
    ['outage', 0.95],
    ['quiet-then-burst', 0.95],
  ])('%s: at least %d', async (name, least) => {
    expect(await scoreOf('knee', name)).toBeGreaterThanOrEqual(least);
  });
});

describe('the simulator', () => {
  // If one of these moves, the measure has changed, and no earlier figure can be compared with a new one.
  test.each([
    ['short-job', 0.0528],
    ['outage', 0.11084214864749396],
    ['quiet-then-burst', 0.2825817321730251],
  ])('gives a fixed limit of 8 the same score as ever on %s', async (name, score) => {
    expect(await scoreOf('fixed-8', name)).toBeCloseTo(score, 10);
  });

  test('gives the true capacity nearly full marks, and a flood few', async () => {
    expect(await scoreOf('fixed-150', 'short-job')).toBeGreaterThan(0.98);
    expect(await scoreOf('fixed-1000', 'short-job')).toBeLessThan(0.3);
  });

  test.each([
    ['ceiling', (task) => task()],
    ['ran twice', (task) => Promise.all([task(), task()])],
    ['settled before', () => Promise.resolve()],
  ])('gives 0 for a foul: %s', async (words, run) => {
    const result = await trial(() => ({ run, limit: () => 1 }), scenarios['short-job'], 1);
    expect(result).toMatchObject({ score: 0, foul: expect.stringContaining(words) });
  });
});
