import { expect, test } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { createController, createLimiter } from '../../src/index.ts';
import { History } from '../../src/integrations/telemetry/history/history.ts';
import { keepBusy, lawAdvising, rig } from './support.ts';

function setUp() {
  const parts = rig();
  return { ...parts, history: new History(parts.controller, parts.clock) };
}

const recentOf = (history) => history.state([]).lanes[0].recent;

test('records rates, and leaves gaps where there is no figure', async () => {
  const { clock, limiter, load, history } = setUp();
  await clock.advance(1000);
  load(limiter({ name: 'db', concurrency: 2 }), 8, 400);
  await clock.advance(3000);
  const { times, plotted } = history.state(['db', 'gone']);
  expect(times.map((time) => time - clock.epoch / 1000)).toEqual([0, 1, 2, 3, 4]);
  expect(plotted).toMatchObject([
    {
      name: 'db',
      series: {
        limit: [null, null, 2, 2, 2],
        advised: [null, null, null, null, null],
        inFlight: [null, null, 2, 0, 0],
        succeeded: [null, null, 4, 4, 2.6667],
        failed: [null, null, 0, 0, 0],
        medianMs: [null, null, 400, 400, 400],
      },
    },
  ]);
});

test.each([
  [10_000, 60_000],
  [60_000, 300_000],
  [100, 10_000],
])('a lane that finishes a task every %i ms shows a steady rate, over %i ms', async (everyMs, spanMs) => {
  const { clock, limiter, history } = setUp();
  keepBusy(limiter({ concurrency: 1 }), 1, () => clock.sleep(everyMs));
  await clock.advance(300_000);
  for (let second = 0; second < 70; second++) {
    await clock.advance(1000);
    expect(recentOf(history)).toMatchObject({
      spanMs,
      succeeded: expect.closeTo(1000 / everyMs, 6),
      medianMs: everyMs,
    });
  }
});

test.each([1, 16])(
  'latency follows a change from 100 ms to 3 s within its span, with %i slots',
  async (concurrency) => {
    const { clock, limiter, history } = setUp();
    let ms = 100;
    keepBusy(limiter({ concurrency }), concurrency, () => clock.sleep(ms));
    await clock.advance(60_000);
    ms = 3000;
    await clock.advance(11_000);
    for (let second = 0; second < 200; second++) {
      await clock.advance(1000);
      expect(recentOf(history)).toMatchObject({ medianMs: 3000, p99Ms: 3000 });
    }
  },
);

test('the median and p99 are within 5% of the exact ones', async () => {
  const { clock, limiter, history } = setUp();
  const lane = limiter({ concurrency: 5000 });
  const random = seededRandom(7);
  const times = Array.from({ length: 5000 }, () => 5000 ** random()).sort((one, other) => one - other);
  for (const ms of times) void lane.run(() => clock.sleep(ms));
  await clock.advance(6000);
  expect(Math.abs(recentOf(history).medianMs / times[2499] - 1)).toBeLessThan(0.05);
  expect(Math.abs(recentOf(history).p99Ms / times[4949] - 1)).toBeLessThan(0.05);
});

test('at 100,000 calls a second, where only some are recorded, a slow 2% still sets the p99', async () => {
  const { clock, controller, limiter, load, history } = setUp();
  load(limiter({ name: 'db' }), 1, 1);
  for (let call = 0; call < 100_000; call++) {
    controller.events.emit('task', { lane: 'db', outcome: 'success', serviceMs: call % 50 === 0 ? 900 : 1 });
  }
  await clock.advance(1000);
  expect(recentOf(history)).toMatchObject({ medianMs: 1, p99Ms: 900 });
});

test('a cut is kept for an hour, however much its lane and others decide meanwhile', async () => {
  const { clock, controller, limiter, history } = setUp();
  const names = Array.from({ length: 10 }, (_, index) => limiter({ name: `lane-${index}` }).snapshot().name);
  const decide = (lane, from, to, routine = false) =>
    controller.events.emit('decision', { lane, from, to, routine, applied: true, boundBy: 'downstream', reason: '' });
  const cuts = () => {
    const { decisions, plotted } = history.state(['lane-0']);
    expect(Math.max(decisions.length, plotted[0].decisions.length)).toBeLessThanOrEqual(80);
    return [decisions, plotted[0].decisions].map((list) => list.filter(({ to }) => to < 10).map(({ to }) => to));
  };
  decide('lane-0', 40, 5);
  decide('lane-0', 40, 6, true);
  for (let step = 0; step < 59 * 6; step++) {
    for (const name of names) decide(name, 40, 36 + (step % 9));
    await clock.advance(10_000);
  }
  expect(cuts()).toEqual([[5], [5]]);
  await clock.advance(61_000);
  expect(cuts()).toEqual([[], []]);
});

test("the hour's view spans an hour, and shows a drop of 40 minutes ago with its cause", async () => {
  const { clock, limiter, history } = setUp();
  const lane = limiter({ name: 'db', concurrency: 40 });
  await clock.advance(30 * 60_000);
  lane.update({ concurrency: 4 });
  await clock.advance(40 * 60_000);
  const { times, plotted } = history.state(['db'], 'hour');
  expect(times.at(-1) - times[0]).toBeGreaterThan(3540);
  expect([plotted[0].series.limit[0], plotted[0].series.limit.at(-1)]).toEqual([40, 4]);
  expect(plotted[0].decisions).toMatchObject([{ from: 40, to: 4, reason: expect.stringContaining('settings') }]);
});

test('keeps five minutes, in order even when the wall clock is set back', async () => {
  const { clock, limiter, load, history } = setUp();
  const lane = limiter({ name: 'db' });
  await clock.advance(400_000);
  clock.epoch -= 3_600_000;
  load(lane, 3, 5000);
  await clock.advance(2000);
  const { times, plotted } = history.state(['db']);
  expect(times).toHaveLength(300);
  expect(times.at(-1) - times[0]).toBe(299);
  expect(plotted[0].series.inFlight.slice(-4)).toEqual([0, 0, 3, 3]);
});

test('bounds lanes and decisions, and forgets a closed lane', async () => {
  const { clock, limiter, load, history } = setUp();
  const options = { mode: 'observe', concurrency: 1, law: lawAdvising(2) };
  const lanes = Array.from({ length: 1005 }, () => limiter(options));
  for (const lane of lanes) load(lane, 1, 10);
  await clock.advance(1000);
  expect(history.state([])).toMatchObject({ lanes: { length: 1000 }, lanesLeftOut: 5, decisions: { length: 80 } });
  await Promise.all(lanes.map((lane) => lane.close()));
  await clock.advance(1000);
  expect(history.state([]).lanes).toEqual([]);
});

test('tells apart two lanes of one name', () => {
  const { clock, controller, limiter } = rig();
  const lanes = [limiter({ name: 'db' }), createLimiter({ name: 'db', controller: createController() })];
  const both = { ...controller.snapshot(), lanes: lanes.map((lane) => lane.snapshot()) };
  const { lanes: shown } = new History({ on: () => () => {}, snapshot: () => both }, clock).state([]);
  expect(shown.map(({ name }) => name)).toEqual(['db', 'db (2)']);
});

test('keeps no process alive, and no timer once closed', () => {
  const { clock, history } = setUp();
  expect([clock.pending, clock.keepingAlive]).toEqual([1, 0]);
  history.close();
  expect(clock.pending).toBe(0);
});

test('serves no job that a warning carries', () => {
  const { controller, history } = setUp();
  controller.on('warning', () => {});
  controller.events.warn({ code: 'FLYBALL_REPORT_FAILED', message: 'lost', job: { password: 'secret' } });
  expect(history.state([]).warnings).toEqual([{ code: 'FLYBALL_REPORT_FAILED', message: 'lost', at: 1.8e12 }]);
});
