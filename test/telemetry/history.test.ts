import { expect, test } from 'vitest';
import { createController, createLimiter } from '../../src/index.ts';
import { History } from '../../src/telemetry/history.ts';
import { lawAdvising, rig } from './support.ts';

function setUp() {
  const parts = rig();
  return { ...parts, history: new History(parts.controller, parts.clock) };
}

test('records rates, and leaves gaps where there is no figure', async () => {
  const { clock, limiter, load, history } = setUp();
  load(limiter({ name: 'db', concurrency: 2 }), 8, 400);
  await clock.advance(3000);
  const { times, laneSeries } = history.state(['db', 'gone']);
  expect(times.map((time) => time - clock.epoch / 1000)).toEqual([0, 1, 2, 3]);
  expect(laneSeries).toEqual([
    [
      'db',
      {
        limit: [null, 2, 2, 2],
        advised: [null, null, null, null],
        inFlight: [null, 2, 0, 0],
        succeeded: [null, 4, 4, 0],
        failed: [null, 0, 0, 0],
        serviceMs: [null, 400, 400, null],
      },
    ],
  ]);
});

test('keeps five minutes, in order even when the wall clock is set back', async () => {
  const { clock, limiter, load, history } = setUp();
  const lane = limiter({ name: 'db' });
  await clock.advance(400_000);
  clock.epoch -= 3_600_000;
  load(lane, 3, 5000);
  await clock.advance(2000);
  const { times, laneSeries } = history.state(['db']);
  expect(times).toHaveLength(300);
  expect(times.at(-1) - times[0]).toBe(299);
  expect(laneSeries[0][1].inFlight.slice(-4)).toEqual([0, 0, 3, 3]);
});

test('bounds lanes and decisions, and forgets a closed lane', async () => {
  const { clock, limiter, load, history } = setUp();
  const options = { mode: 'observe', concurrency: 1, law: lawAdvising(2) };
  const lanes = Array.from({ length: 1005 }, () => limiter(options));
  for (const lane of lanes) load(lane, 1, 10);
  await clock.advance(1000);
  expect(history.state([])).toMatchObject({ lanes: { length: 1000 }, lanesLeftOut: 5, decisions: { length: 100 } });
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
