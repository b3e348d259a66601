import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { actionFor, adviceFor, BOUNDS } from '../../src/telemetry/dashboard/bounds.js';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const observing = (advice) => ({ mode: 'observe', limit: 8, boundBy: 'ceiling', advice });

test('the dashboard and the manual explain every bound', () => {
  const bounds = /type BoundBy =(.*?);/s.exec(read('src/control/law.ts'))[1].match(/\w+/g);
  expect(new Set(Object.keys(BOUNDS))).toEqual(new Set(bounds));
  for (const bound of bounds) expect(read('docs/operating.md')).toContain(`| \`${bound}\``);
});

test.each(['outage', 'quota', 'cpu', 'pool'])('an observing lane that would meet %s is told about that', (boundBy) => {
  expect(actionFor(observing({ limit: 1, boundBy }))).toBe(BOUNDS[boundBy].action);
});

test.each([
  [{ limit: 4, boundBy: 'downstream' }, 'lower the limit from 8 to 4'],
  [{ limit: 8, boundBy: 'downstream' }, 'keep the limit at 8'],
  [{ limit: 8, boundBy: 'quota' }, 'pace the starts'],
])('advice %j reads "%s"', (advice, words) => {
  expect(adviceFor(observing(advice))).toContain(words);
});
