import { pino } from 'pino';
import { expect, test } from 'vitest';
import { Events } from '../../src/core/events.ts';
import { keepJournal } from '../../src/cli/run/journal.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

function setUp(level = 'info') {
  const clock = new VirtualClock();
  const events = new Events(clock.now);
  const lines = [];
  const flush = keepJournal(events, pino({ level }, { write: (json) => lines.push(JSON.parse(json)) }), clock);
  const decide = (lane, from, to, more = {}) =>
    events.emit('decision', { lane, from, to, applied: true, boundBy: 'downstream', reason: 'why', ...more });
  return { clock, events, lines, flush, decide, messages: () => lines.map(({ msg }) => msg) };
}

test('logs a first decision at once, and a burst as one line that ends at the latest', async () => {
  const { clock, decide, messages } = setUp();
  for (let limit = 4; limit < 256; limit *= 2) decide('db', limit, 2 * limit);
  expect(messages()).toEqual(['db: 4 -> 8 (downstream) why']);
  await clock.advance(10_000);
  expect(messages()).toEqual(['db: 4 -> 8 (downstream) why', 'db: 8 -> 256 (downstream) why']);
  await clock.advance(10_000);
  expect(clock.pending).toBe(0);
});

test('is silent while a settled lane probes, but not when its bound changes', async () => {
  const { clock, decide, messages } = setUp();
  decide('db', 16, 40);
  for (let probe = 0; probe < 600; probe++) {
    decide('db', 40, probe % 2 ? 34 : 48);
    await clock.advance(700);
  }
  decide('db', 40, 40, { boundBy: 'pool' });
  await clock.advance(10_000);
  expect(messages()).toEqual(['db: 16 -> 40 (downstream) why', 'db: holds 40 (pool) why']);
});

test("settled lanes do not crowd out another lane's outage", async () => {
  const { clock, decide, lines, messages } = setUp();
  const probeAll = () => Array.from({ length: 25 }, (_, lane) => decide(`lane${lane}`, 40, 44));
  for (let period = 0; period < 3; period++, await clock.advance(10_000)) probeAll();
  lines.length = 0;
  probeAll();
  decide('db', 40, 1, { boundBy: 'outage' });
  await clock.advance(10_000);
  expect(messages()).toEqual(['db: 40 -> 1 (outage) why']);
});

test('words advice as advice', () => {
  const { decide, lines } = setUp();
  decide('db', 16, 32, { applied: false });
  expect(lines).toMatchObject([{ msg: 'db: would go 16 -> 32 (downstream) why', from: 16, to: 32, applied: false }]);
});

test('305 restless lanes make a bounded log that says what it left out, and hide no warning', async () => {
  const { clock, events, lines, decide } = setUp();
  for (let second = 1; second <= 60; second++) {
    for (let lane = 0; lane < 305; lane++) decide(`lane-${lane}`, 1, 2 ** second);
    if (second === 5) events.warn({ code: 'FLYBALL_WEDGED', message: 'stuck' });
    await clock.advance(1000);
  }
  expect(lines.length).toBeLessThanOrEqual(6 * 41 + 1);
  expect(lines.filter(({ event }) => event === 'left-out')).toHaveLength(6);
  expect(lines.filter(({ event }) => event === 'warning')).toHaveLength(1);
});

test('counts a repeated warning, and writes it out at the end', () => {
  const { events, flush, messages } = setUp();
  for (let count = 0; count < 1000; count++) events.warn({ code: 'FLYBALL_STALLED', lane: 'db', message: 'stalled' });
  flush();
  expect(messages()).toEqual(['stalled', 'stalled (and 998 like it)']);
});

test('debug logs every decision', () => {
  const { decide, lines } = setUp('debug');
  for (let limit = 1; limit <= 50; limit++) decide('db', limit, limit + 1);
  expect(lines).toHaveLength(50);
});

test('logs no job that a warning carries', () => {
  const { events, lines } = setUp();
  events.warn({ code: 'FLYBALL_REPORT_FAILED', message: 'lost', job: { password: 'secret' } });
  expect(lines).toMatchObject([{ code: 'FLYBALL_REPORT_FAILED', msg: 'lost' }]);
  expect(JSON.stringify(lines)).not.toContain('secret');
});

test('a routine probe is logged only at debug level, however far it moves', () => {
  const [info, debug] = [setUp(), setUp('debug')];
  for (const { decide, flush } of [info, debug]) {
    decide('db', 2, 4, { routine: true });
    flush();
  }
  expect([info.lines.length, debug.lines.length]).toEqual([0, 1]);
});
