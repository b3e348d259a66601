import { afterEach, expect, test, vi } from 'vitest';
import { checkCommand } from '../../src/cli/check.ts';
import { fileOf, MINIMAL } from './support.ts';

afterEach(() => {
  vi.restoreAllMocks();
  process.exitCode = undefined;
});

function check(content) {
  const [out, errors] = ['log', 'error'].map((method) => vi.spyOn(console, method).mockImplementation(() => {}));
  checkCommand().parse(['--config', fileOf(content)], { from: 'user' });
  return { status: process.exitCode ?? 0, text: [...out.mock.calls, ...errors.mock.calls].join('\n') };
}

const withTasks = (tasks) => MINIMAL.replace('= 32', `= ${tasks}`);
const AUTO = '[database]\npool_auto_size = yes\n';
const FIFTY = '[database]\npool_max_size = 50\n';

test('45 tasks on 50 pass', () => {
  expect(check(withTasks(45))).toEqual({
    status: 0,
    text: 'pool size: 50\nsafety margin: 5\nconnections for tasks: 45\n[worker]: 45 tasks, 1 connection each\nOK',
  });
});

test.each(['fixed', 'observe', 'enforce'])('46 fail in %s mode, with the fixes in the words of the file', (mode) => {
  const { status, text } = check(`${withTasks(46)}mode = ${mode}`);
  expect(status).toBe(1);
  expect(text).toMatch(/51 connections needed, but the pool has 50/);
  expect(text).toMatch(
    /pool_max_size to 51[^]*pool_auto_size = true[^]*max_concurrent_tasks of \[worker\] to 45[^]*pool_safety_margin to 4/,
  );
});

test.each([
  [withTasks(100).replace('false', 'true'), 'pool size: 110 (auto-sized, in place of pool_max_size)'],
  [`${AUTO}[worker]\nmax_concurrent_tasks = 100\npool_safety_margin = 20`, 'pool size: 120 '],
  [`${AUTO}[worker]\nmax_concurrent_tasks = 45\nconnections_per_task = 3`, 'pool size: 145 '],
  [`${AUTO}[worker]\nmax_concurrent_tasks = 4`, 'pool size: 14 '],
  [AUTO, 'pool size: 26 '],
  [`${AUTO}[worker]\nmode = enforce\nconcurrency = 4\nmax_concurrent_tasks = 60`, 'pool size: 70 '],
  [`${AUTO}[worker]\nmax_concurrent_tasks = 20\n[lane.a]\nmax_concurrent_tasks = 5`, 'pool size: 35 '],
  ['[database]\npool_max_size = 10', '[worker]: by default up to 5 tasks'],
  ['[worker]\nmax_concurrent_tasks = 500', 'pool size: not set'],
  [`${FIFTY}[worker]\nmode = enforce\nconcurrency = 8`, '8 tasks at first, then 1 to 45'],
  [`${withTasks(45)}[lane.a]\nrate = 5`, '[lane.a]: 45 tasks, 1 connection each, at most 5 a second'],
  [`${withTasks(45)}[lane.a]\nconcurrency = 900\nconnections_per_task = 0`, '[lane.a]: 900 tasks, not on the pool'],
  [`${withTasks(45)}mode = enforce\n[lane.a]\nconcurrency = 45`, '[lane.a]: 45 tasks at first'],
])('%j passes', (content, line) => {
  expect(check(content)).toEqual({ status: 0, text: expect.stringContaining(line) });
});

test.each([
  [`${withTasks(32)}[lane.a]\nconcurrency = 14`, '51 connections needed'],
  [`${withTasks(32)}[lane.a]\n[lane.b]`, '69 connections needed'],
  [`${withTasks(16)}connections_per_task = 3`, '48 for [worker] (16 tasks × 3 connections)'],
  [
    `${FIFTY}[lane.a]\nmode = observe\nconcurrency = 8\nmax_concurrent_tasks = 46`,
    'lower max_concurrent_tasks of [lane.a]',
  ],
  [`${FIFTY}[worker]\npool_safety_margin = 50`, 'lower pool_safety_margin to 49'],
  [`${AUTO}[worker]\nmode = enforce`, 'Set max_concurrent_tasks there'],
  ['[worker]\nmax_concurent_tasks = 5', 'max_concurent_tasks'],
])('%j fails', (content, line) => {
  expect(check(content)).toEqual({ status: 1, text: expect.stringContaining(line) });
});

test.each([
  ['[reports]\nmax_concurrent_tasks = 4', '[reports]', '[lane.reports]'],
  ['[worker.reports]\nconcurrency = 4\nowner = finance', '[worker.reports]', '[lane.reports]'],
  ['[flyball.lane.Reports.v2]\nmode = enforce', '[flyball.lane.Reports.v2]', '[lane.Reports.v2]'],
  ['[queue: reports]\nrate = 5', '[queue: reports]', '[lane.reports]'],
  ['[worker-mail]\nrate = 5', '[worker-mail]', '[lane.worker-mail]'],
  ['[flyball.worker]\nmode = observe', '[flyball.worker]', '[worker]'],
  ['[DEFAULT]\nconcurrency = 4', '[DEFAULT]', '[worker]'],
  ['[db]\npool_max_size = many', '[db]', '[database]'],
  ['[reports]\nrate = 5\ncpu_target = 0.5', '[reports]', '[lane.reports] and [controller]'],
  ['mode = enforce', 'what comes before the first section', '[worker]'],
])('%j loads, with a warning that names it and the fix', (content, place, fix) => {
  const { status, text } = check(`${content}\n${MINIMAL}`);
  expect(status).toBe(0);
  expect(text).toContain(`app.ini:1: flyball does not read ${place}, so it ignores`);
  expect(text).toContain(`Did you mean ${fix}?`);
});

test("another program's sections get no warning", () => {
  expect(check(`${MINIMAL}\n[app]\nversion = 1\nmode = production\n[redis]\nhost = cache`).text).not.toContain(
    'warning',
  );
});
