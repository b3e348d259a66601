import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { buildPackage, removePackage } from '../cli/project.ts';

const FIRST_SECOND = /^ 1 s /m;
const posixTest = test.skipIf(process.platform === 'win32');

let cli;
beforeAll(() => {
  const built = buildPackage();
  cli = join(built, 'dist/cli/main.js');
  return () => removePackage(built);
});

function startDemo(...flags) {
  // In a process group of its own, as under a shell.
  const child = spawn(process.execPath, [cli, 'demo', ...flags], { detached: true });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  // The services share stderr, so this comes only once they have ended too.
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  async function printed(pattern) {
    while (!pattern.test(output.stdout)) {
      const [text] = await Promise.race([once(child.stdout, 'data'), ended.then(() => [])]);
      if (!text) throw new Error(`The demo ended without printing ${pattern}: ${output.stderr}`);
    }
    return output.stdout.match(pattern);
  }
  return { child, ended, printed };
}

test('runs to a table of measured figures, in plain text, and serves the dashboard meanwhile', async () => {
  const demo = startDemo('--seconds', '5');
  const [, url] = await demo.printed(/Dashboard: (http:\/\/127\.0\.0\.1:\d+\/)\n/);
  await demo.printed(FIRST_SECOND);
  const [page, metrics] = await Promise.all([url, `${url}metrics`].map(async (each) => (await fetch(each)).text()));
  expect(page).toMatch(/<html/i);
  expect(metrics).toContain('"high guess"');

  const { code, stdout, stderr } = await demo.ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).not.toContain('\x1b');
  expect(stdout).toMatch(/^ 3 s +8 +\d+ +\d+ .* \w+/m);
  for (const name of ['low guess', 'high guess', 'enforce']) {
    expect(stdout).toMatch(new RegExp(`^${name} +[1-9][\\d,]* +[\\d,]+ ms +[\\d,]+ ms +[\\d,]+$`, 'm'));
  }
});

posixTest.each([
  ['Ctrl-C', (pid) => process.kill(-pid, 'SIGINT'), 130],
  ['SIGTERM', (pid) => process.kill(pid, 'SIGTERM'), 143],
])('%s ends it with the results so far, and leaves no process', async (_, signal, code) => {
  const demo = startDemo('--seconds', '20');
  await demo.printed(FIRST_SECOND);
  signal(demo.child.pid);
  expect(await demo.ended).toEqual({
    code,
    stderr: '',
    stdout: expect.stringMatching(/^After (?!20)\d+ s +completed/m),
  });
});

test('a closed pipe ends it quietly', { timeout: 55_000 }, async () => {
  // Longer than this test may take, so a demo that ran on would fail.
  const demo = startDemo('--seconds', '60');
  await demo.printed(FIRST_SECOND);
  demo.child.stdout.destroy();
  expect(await demo.ended).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  ['start', /Dashboard/],
  ['work', FIRST_SECOND],
])('the services do not outlive a parent that is killed as they %s', async (_, pattern) => {
  const demo = startDemo('--seconds', '20');
  await demo.printed(pattern);
  demo.child.kill('SIGKILL');
  expect(await demo.ended).toMatchObject({ code: null, stderr: '' });
});

test.runIf(process.platform === 'linux')('if the services die, it says so and prints no results', async () => {
  const demo = startDemo('--seconds', '20');
  await demo.printed(FIRST_SECOND);
  const { pid } = demo.child;
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
  const services = children.find((id) => readFileSync(`/proc/${id}/cmdline`, 'utf8').includes('services-process'));
  process.kill(Number(services), 'SIGKILL');
  const { code, stdout, stderr } = await demo.ended;
  expect({ code, stderr }).toEqual({ code: 1, stderr: "The demo's services stopped unexpectedly (SIGKILL).\n" });
  expect(stdout).not.toContain('After');
});

test('a port in use gets one line', async () => {
  const holder = createServer().listen(0, '127.0.0.1');
  await once(holder, 'listening');
  onTestFinished(() => void holder.close());
  const { ended } = startDemo('--port', String(holder.address().port));
  expect(await ended).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^.*in use.*--port.*\n$/) });
});
