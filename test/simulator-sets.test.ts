import { expect, test } from 'vitest';
import { contenderNamed } from '../bench/simulator/contenders.ts';
import { everyday } from '../bench/simulator/everyday.ts';
import { generated, mixtures } from '../bench/simulator/generate.ts';
import { judge, scoreLaw } from '../bench/simulator/judge.ts';
import { trial } from '../bench/simulator/trial.ts';

// If one of these moves, the measure has changed, and no earlier figure can be compared with a new one.
test('a number stands for the same scenario as ever', () => {
  expect({ ...generated(162, 162), ...mixtures(1, 1) }).toMatchInlineSnapshot(`
    {
      "1": {
        "phases": [
          {
            "cv": 1.5,
            "instances": 1,
            "ms": 360,
            "perSecond": 210,
            "retryAfter": false,
            "seconds": 120,
            "servers": 99,
            "status": 429,
            "timeoutMs": 7200,
            "window": 10,
          },
        ],
        "start": 16,
      },
      "162": {
        "phases": [
          {
            "cv": 0.8,
            "instances": 3,
            "ms": 1200,
            "seconds": 144,
            "servers": 15,
            "thrash": 0.69,
          },
        ],
        "start": 16,
      },
    }
  `);
});

test.each([
  ['window-minute', 0.95],
  ['refusals-count', 0.9],
])("the AWS SDK's rate limiter runs on simulated time, and scores as ever on %s", async (name, score) => {
  expect((await trial(contenderNamed('aws-adaptive'), everyday[name], 1)).score).toBeCloseTo(score, 2);
});

test('every mixture has two kinds of bottleneck', () => {
  const pairs = Object.values(mixtures(1, 200)).map(({ phases: [first] }) =>
    ['servers', 'rejectAbove', 'perSecond'].filter((kind) => first[kind] < Infinity).join(),
  );
  expect(new Set(pairs)).toEqual(new Set(['servers,rejectAbove', 'servers,perSecond', 'rejectAbove,perSecond']));
});

test('a law does harm where it gets much less than the starting number, and only there', async () => {
  const set = {
    wide: { phases: [{ seconds: 10, servers: 16, ms: 100 }] },
    narrow: { phases: [{ seconds: 10, servers: 2, ms: 100 }] },
  };
  const alwaysTwo = () => ({ record: () => ({ limit: 2, reason: 'two' }) });
  expect(await scoreLaw(alwaysTwo, set, { harm: true })).toMatchObject({ harmed: ['wide'], lowestOn: 'wide' });
  expect(await judge(contenderNamed('unchanged'), set, { harm: true })).toMatchObject({ harmed: [] });
});
