import { execFile } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Resolves with stdout. A failure carries all that the program printed. */
export function run(cwd, program, ...args): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, timeout: 540_000 }, (error, stdout) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else resolve(stdout);
    });
  });
}

export const NPM_FLAGS = ['--prefer-offline', '--no-audit', '--no-fund'];

/** A new project under `parent`, with these packages installed. */
export async function createProject(parent, ...packages) {
  const folder = mkdtempSync(join(parent, 'project-'));
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  if (packages.length > 0) await run(folder, 'npm', 'install', ...NPM_FLAGS, ...packages);
  return {
    folder,
    /** Saves a program in the project and runs it. */
    node(file, source) {
      writeFileSync(join(folder, file), source);
      return run(folder, process.execPath, file);
    },
  };
}
