import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { removeFolder, tempFolder } from '../../servers/support/index.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const TSC = join(ROOT, 'node_modules/typescript/bin/tsc');

/** Builds the package outside the checkout, and returns its folder. */
export function buildPackage() {
  const home = tempFolder('package');
  // Projects are made in here too, so that they and the package find the same dependencies.
  symlinkSync(realpathSync(join(ROOT, 'node_modules')), join(home, 'node_modules'));
  const folder = join(home, 'flyball');
  const dist = join(folder, 'dist');
  execFileSync(process.execPath, [TSC, '-p', 'tsconfig.build.json', '--noCheck', '--outDir', dist], { cwd: ROOT });
  cpSync(join(ROOT, 'src'), dist, { recursive: true, filter: (path) => !path.endsWith('.ts') });
  cpSync(join(ROOT, 'package.json'), join(folder, 'package.json'));
  return folder;
}

/** Vitest ends its workers by a signal, so their exit hooks never remove it. */
export const removePackage = (built) => removeFolder(dirname(built));

let projects = 0;

/** A user's project with the given files, and a copy of the package installed (or linked) in it, and links to `modules`. */
export function createProject(built, files, { linked = false, modules = {} } = {}) {
  const folder = join(dirname(built), `project ${++projects}`);
  const installed = join(folder, 'node_modules/flyball');
  mkdirSync(dirname(installed), { recursive: true });
  if (linked) symlinkSync(built, installed);
  else cpSync(built, installed, { recursive: true });
  for (const [name, target] of Object.entries(modules)) symlinkSync(target, join(folder, 'node_modules', name));
  for (const [name, text] of Object.entries({ 'package.json': '{"type":"module"}', ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const node = (...args) => startNode(folder, args);
  return { folder, node, run: (...args) => node(join(installed, 'dist/cli/main.js'), 'run', ...args) };
}

function startNode(cwd, args) {
  const child = spawn(process.execPath, args, { cwd, env: { PATH: process.env.PATH } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const exited = once(child, 'close').then(([code]) => ({ code, ...output }));
  const logs = () => (output.stdout.match(/^\{.*\}\n/gm) ?? []).map((line) => JSON.parse(line));

  async function printed(text) {
    const hasEnded = () => child.stdout.closed && child.stderr.closed;
    await expect.poll(() => output.stdout.includes(text) || hasEnded(), { timeout: 100_000 }).toBe(true);
    expect(output.stdout, output.stderr).toContain(text);
    return output.stdout;
  }

  async function logged(event) {
    await printed(`"event":"${event}"`);
    return logs().find((line) => line.event === event);
  }

  return { child, exited, logs, printed, logged };
}
