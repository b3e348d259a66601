import { readFileSync } from 'node:fs';
import { BOUNDS as CORE_BOUNDS } from '../../src/laws/law.ts';
import { expect, test } from 'vitest';
import { adviceFor, wordsFor } from '../../src/integrations/telemetry/dashboard/advice.js';
import { BOUNDS } from '../../src/integrations/telemetry/dashboard/bounds.js';
import { HEALTHS } from '../../src/integrations/telemetry/dashboard/health.js';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const recent = { spanMs: 10_000, succeeded: 80, failed: 0, refused: 0, shed: 0 };
const busy = { mode: 'fixed', health: 'heldBack', limit: 8, boundBy: 'ceiling', reason: 'fixed', shed: {}, recent };
const observing = (advice) => ({ ...busy, mode: 'observe', advice: { reason: 'why', ...advice } });

test('the dashboard and the manual explain every bound', () => {
  const bounds = [...CORE_BOUNDS, 'keepUnder'];
  expect(new Set(Object.keys(BOUNDS))).toEqual(new Set(bounds));
  for (const bound of bounds)
    expect(read('docs/guides/operating.md')).toMatch(new RegExp(`^\\|[^|]*\`${bound}\``, 'm'));
});

test.each(['quota', 'cpu', 'pool'])('an observing lane that would meet %s is told about that', (boundBy) => {
  expect(wordsFor(observing({ limit: 1, boundBy })).action).toBe(BOUNDS[boundBy].action);
});

test.each([
  [{ limit: 4, boundBy: 'downstream' }, 'lower the limit from 8 to 4'],
  [{ limit: 8, boundBy: 'downstream' }, 'keep the limit at 8'],
  [{ limit: 1, boundBy: 'outage' }, 'would send only trial calls'],
  [{ limit: 8, boundBy: 'quota' }, 'pace the starts'],
])('advice %j reads "%s"', (advice, words) => {
  expect(adviceFor(observing(advice))).toContain(words);
});

test.each(['fixed', 'enforce'])('a %s keyed limiter at its total is told of maxTotal', (mode) => {
  expect(wordsFor({ ...busy, mode, keys: { troubled: [] } }).action).toContain('maxTotal');
});

test('the dashboard and the manual explain every health', () => {
  const healths = /type Health =(.*?);/s.exec(read('src/core/snapshot.ts'))[1].match(/\w+/g);
  expect(new Set(Object.keys(HEALTHS))).toEqual(new Set(healths));
  for (const health of healths) expect(read('docs/guides/operating.md')).toContain(`| \`${health}\``);
});

test.each(['fixed', 'observe', 'enforce'])(
  'a %s lane at its ceiling that meets refusals is not told to raise it',
  (mode) => {
    for (const [health, refused] of [
      ['heldBack', 4],
      ['shedding', 4],
      ['failing', 111],
    ]) {
      const { action } = wordsFor({ ...busy, mode, health, recent: { ...recent, failed: refused, refused } });
      expect(action).toMatch(/lower/i);
      expect(action).not.toMatch(/raise/i);
    }
  },
);

test('a lane that is short of a shared quota because Redis does not answer is told of Redis', () => {
  const shortOfQuota = (reachable) =>
    wordsFor({ ...busy, boundBy: 'quota', evidence: {}, shared: { reachable } }).action;
  expect([shortOfQuota(false), shortOfQuota(true)]).toEqual([
    expect.stringMatching(/^Check Redis/),
    BOUNDS.quota.action,
  ]);
});
