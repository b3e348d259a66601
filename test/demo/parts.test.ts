import { describe, expect, test } from 'vitest';
import { demoCommand } from '../../src/cli/demo/command.ts';
import { capacityAt, mostPossible } from '../../src/cli/demo/plan.ts';
import { Scorecard } from '../../src/cli/demo/scorecard.ts';
import { Screen } from '../../src/cli/demo/screen.ts';
import { Service } from '../../src/cli/demo/service.ts';
import { introduction, liveView, results } from '../../src/cli/demo/text.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

test.each(['0', '2', '-5', '4.5', '301', 'soon', ''])('--seconds "%s" is refused', (value) => {
  const command = demoCommand()
    .exitOverride()
    .configureOutput({ writeErr() {} });
  expect(() => command.parse([`--seconds=${value}`], { from: 'user' })).toThrow(/whole number from 3 to 300/);
});

test('capacity falls for the middle third', () => {
  expect([0, 14, 15, 29, 30, 44].map((second) => capacityAt(second, 45))).toEqual([40, 40, 8, 8, 40, 40]);
  expect([0.5, 20, 45, 45.3].map((elapsed) => mostPossible(elapsed, 45))).toEqual([200, 6400, 13_200, 13_200]);
});

test('the service works on its capacity at once, in order, and refuses what has queued for a second', async () => {
  const clock = new VirtualClock();
  const service = new Service(clock, () => 0.5);
  const answers = [];
  service.resize(2);
  for (let call = 0; call < 30; call++) service.accept((status) => answers.push({ call, status, at: clock.now() }));
  await clock.advance(250);
  expect(answers.map(({ call }) => call)).toEqual([0, 1, 2, 3]);
  await clock.advance(5000);
  expect(answers).toHaveLength(30);
  expect(answers.filter(({ status }) => status === 503).map(({ at }) => at)).toEqual(Array(10).fill(1000));
  expect(clock.pending).toBe(0);
});

test('the scorecard gives percentiles by rank, in all and for each lap', () => {
  const card = new Scorecard();
  for (let ms = 200; ms > 0; ms--) card.complete(ms);
  expect(card.lap()).toEqual({ completed: 200, failed: 0, p50Ms: 100, p99Ms: 198 });
  card.failed++;
  expect(card.lap()).toEqual({ completed: 0, failed: 1, p50Ms: undefined, p99Ms: undefined });
  expect(card.total()).toEqual({ completed: 200, failed: 1, p50Ms: 100, p99Ms: 198 });
});

describe('the screen', () => {
  const nothing = { completed: 0, failed: 0, p50Ms: undefined, p99Ms: undefined };
  const moment = (second, reason = 'Because.', limit = 16) => ({
    second,
    capacity: 40,
    standings: [{ lane: { name: 'enforce', limit, reason }, lastSecond: nothing, completed: 120_000, failed: 0 }],
  });
  function show(size, term = 'xterm') {
    let text = '';
    const screen = new Screen({ ...size, write: (more) => (text += more) }, 45, term);
    for (const second of [1, 2, 3]) screen.show(moment(second));
    return text;
  }

  test('a terminal is drawn over, exactly as far up as the view is high', () => {
    const frames = show({ columns: 80, rows: 24 }).split('\x1b[7F\x1b[J');
    expect(frames.map((frame) => frame.match(/\n/g).length)).toEqual([7, 7, 7]);
    expect(frames[2]).toMatch(/^3 s of 45.*▃▃▃ 16\nwhy +Because\./s);
  });

  test.each([
    ['a pipe', {}],
    ['a narrow terminal', { columns: 60, rows: 24 }],
    ['a short terminal', { columns: 80, rows: 6 }],
    ['a dumb terminal', { columns: 80, rows: 24 }, 'dumb'],
  ])('%s gets plain lines', (_, size, term?) => {
    expect(show(size, term).split('\n').slice(1)).toEqual([
      ' 1 s        40     16        0         -  Because.',
      ' 3 s        40     16        0         -  Because.',
      '',
    ]);
  });

  test('nothing wraps at 80 columns, however long the run or the reason', () => {
    const history = Array.from({ length: 300 }, (_, i) => moment(i + 1, 'a long reason '.repeat(20), 1000));
    const lines = [
      ...introduction(300, 'http://127.0.0.1:65535/'),
      ...liveView(history, 300),
      ...results([{ name: 'enforce', ...nothing }], 300, 300),
    ];
    expect(lines.filter((line) => line.length >= 80)).toEqual([]);
  });
});
