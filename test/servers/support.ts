import { cpSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { run, startChild, tempFolder } from '../../servers/support/index.ts';
import { ENTRIES } from '../support/compile.ts';

/** Starts a program that calls `closeOnSignal`, and waits until it is ready. Its `close` checks that the process ends. */
export async function startProgram(url, settings) {
  const child = await startChild(process.execPath, ['--import=tsx', fileURLToPath(url), JSON.stringify(settings)]);
  onTestFinished(() => child.kill());
  await child.waitUntil('it is ready', () => child.log().includes('ready'));
  return {
    ...child,
    async close() {
      process.kill(child.pid, 'SIGTERM');
      await child.waitUntil('it has closed', () => child.log().includes('closed')).catch(() => {});
      expect(await child.exited, child.log()).toBe(0);
      return JSON.parse(child.log().match(/closed (.*)/)[1]);
    },
  };
}

/** Runs an example on the sources, with the packages of the project folder `beside`, or else with ours. */
export function runExample(path, env, beside) {
  const root = fileURLToPath(new URL('../..', import.meta.url));
  const cwd = tempFolder('example');
  cpSync(join(root, 'examples'), join(cwd, 'examples'), { recursive: true });
  symlinkSync(join(beside ?? root, 'node_modules'), join(cwd, 'node_modules'));
  const paths = Object.fromEntries(Object.entries(ENTRIES).map(([name, file]) => [name, [file]]));
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions: { paths, allowJs: true } }));
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  const tsx = createRequire(root).resolve('tsx');
  return run(process.execPath, ['--import', tsx, join('examples', path)], { cwd, env });
}
