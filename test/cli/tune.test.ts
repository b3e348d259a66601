import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { listen } from '../telemetry/support.ts';
import { buildPackage, createProject, removePackage } from './project.ts';

let built, project;
beforeAll(() => {
  built = buildPackage();
  project = createProject(built, {}, { linked: true });
});
afterAll(() => removePackage(built));

const tune = (...args) => project.node(join(built, 'dist/cli/main.js'), 'tune', ...args);

test('it sends the request that it was given, and prints a table and a picture', async () => {
  const seen = new Set();
  const url = await listen(async (request, response) => {
    seen.add(`${request.method} ${request.url} ${request.headers['x-key']} ${await text(request)}`);
    response.end(await sleep(20, 'ok'));
  });
  const flags = ['--header', 'x-key: made:up', '--body', '{}', '--max', '2', '--seconds', '3', '--svg', 'out.svg'];
  const { code, stdout, stderr } = await tune(`${url}/a?b`, ...flags).exited;
  expect([code, ...seen]).toEqual([0, 'POST /a?b made:up {}']);
  expect(stderr).toMatch(/^1 at once: /);
  expect(stdout).toMatch(/^1 .*█[^]*^Use a concurrency of [12]/m);
  expect(readFileSync(join(project.folder, 'out.svg'), 'utf8')).toMatch(/^<svg(?![^]*NaN)[^]*<polyline/);
});

test('it follows no redirect', async () => {
  const paths = [];
  const url = await listen((request, response) => {
    paths.push(request.url);
    response.writeHead(302, { location: '/elsewhere' }).end();
  });
  const { code, stdout } = await tune(url, '--json').exited;
  expect([code, JSON.parse(stdout).concurrency, paths]).toEqual([1, null, ['/']]);
});

test('Ctrl-C during a command gives what it has', async () => {
  const { child, exited } = tune('--json', '--max', '2', '--', 'sleep', '0.05');
  await once(child.stderr, 'data');
  child.kill('SIGINT');
  const { code, stdout } = await exited;
  expect([code, JSON.parse(stdout)]).toMatchObject([130, { concurrency: expect.any(Number), interval: null }]);
});

test.each([
  [['sleep', '1'], 'a command after --'],
  [['--max', '0', '--', 'true'], 'from 1 to 10000'],
  [['--', './no-such-program'], 'ENOENT'],
])('%j is refused', async (args, words) => {
  const { code, stdout, stderr } = await tune(...args).exited;
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(words)]);
});
