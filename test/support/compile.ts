import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../..');

const TSC = join(ROOT, 'node_modules/typescript/bin/tsc');

const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** The source file of each entry point, by the name that users import. */
export const ENTRIES = Object.fromEntries(
  Object.keys(exports)
    .filter((path) => exports[path].default)
    .map((path) => [
      `flyball${path.slice(1)}`,
      join(ROOT, exports[path].default.replace('dist', 'src').replace(/js$/, 'ts')),
    ]),
);

/** Type-checks a user's files under `strict`, and returns the errors. */
export function compile(files, options = {}) {
  // Inside the checkout, so that the files find its packages.
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(ROOT, '.cache/compile-'));
  try {
    const paths = Object.fromEntries(Object.entries(ENTRIES).map(([name, file]) => [name, [file]]));
    const user = { paths, erasableSyntaxOnly: false, noUncheckedIndexedAccess: false, declaration: false, ...options };
    const tsconfig = { extends: join(ROOT, 'tsconfig.json'), compilerOptions: user, include: ['*.ts'] };
    const all = { ...files, 'tsconfig.json': JSON.stringify(tsconfig), 'package.json': '{"type":"module"}' };
    for (const [name, text] of Object.entries(all)) writeFileSync(join(folder, name), text);
    const { stdout, stderr, status } = spawnSync(process.execPath, [TSC, '--pretty', 'false'], {
      cwd: folder,
      encoding: 'utf8',
    });
    const errors = stdout.split('\n').filter((line) => line.includes('error TS'));
    if (status !== 0 && errors.length === 0) throw new Error(`tsc failed: ${stdout}${stderr}`);
    return errors;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
