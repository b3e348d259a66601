import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run } from './child.ts';
import { tempFolder } from './folders.ts';
import { npmPackages } from './install.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Installs one release of a package, with what it depends on, into the cache. Resolves with the package's folder. */
export async function npmPackage(name: string, version: string, beside: readonly string[] = []): Promise<string> {
  const folder = await npmPackages(name.replaceAll(/\W/g, '-'), [`${name}@${version}`, ...beside]);
  return join(folder, 'node_modules', name);
}

/** Runs a suite of test/servers in a copy of the project whose package `name` is the one in `folder`. */
export async function runSuiteWith(name: string, folder: string, suite: readonly string[]): Promise<string> {
  const cwd = tempFolder('peer');
  for (const part of ['package.json', 'src', 'servers', 'test'])
    cpSync(join(root, part), join(cwd, part), { recursive: true });
  mkdirSync(join(cwd, 'node_modules'));
  for (const entry of readdirSync(join(root, 'node_modules')).filter((one) => !one.startsWith('.'))) {
    symlinkSync(entry === name ? folder : join(root, 'node_modules', entry), join(cwd, 'node_modules', entry));
  }
  return run(process.execPath, ['--import=tsx', 'servers/run.ts', ...suite], { cwd });
}
