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

/** A copy of the project whose package `name` is the one in `folder`. */
export function copyProjectWith(name: string, folder: string): string {
  const cwd = tempFolder('peer');
  for (const part of ['package.json', 'vitest.config.js', 'docs', 'src', 'servers', 'test']) {
    cpSync(join(root, part), join(cwd, part), { recursive: true });
  }
  const link = (scope: string): void => {
    mkdirSync(join(cwd, 'node_modules', scope));
    for (const entry of readdirSync(join(root, 'node_modules', scope))) {
      const path = join(scope, entry);
      if (name.startsWith(`${path}/`)) link(path);
      else if (!entry.startsWith('.'))
        symlinkSync(path === name ? folder : join(root, 'node_modules', path), join(cwd, 'node_modules', path));
    }
  };
  link('');
  return cwd;
}

/** Runs a suite of test/servers in such a copy. */
export function runSuiteWith(name: string, folder: string, suite: readonly string[]): Promise<string> {
  return run(process.execPath, ['--import=tsx', 'servers/run.ts', ...suite], { cwd: copyProjectWith(name, folder) });
}
