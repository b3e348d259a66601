// `npm run bench -- NAME [flags]` runs bench/NAME/main.ts, each benchmark in a process of its own.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';

/** These reproduce docs/benchmarks.md. */
const HEADLINE = { jobs: [], simulator: ['--report'], overhead: [], postgres: [] };

const entryOf = (name: string): string => fileURLToPath(new URL(`${name}/main.ts`, import.meta.url));
const known = readdirSync(new URL('.', import.meta.url)).filter((name) => existsSync(entryOf(name)));
const usage = `Usage: npm run bench -- [NAME [flags]]
Benchmarks: ${known.join(', ')}. With no name: ${Object.keys(HEADLINE).join(', ')}.`;

function run(name: string, flags: string[]): number {
  console.log(`# ${name} (Node ${process.versions.node}, ${availableParallelism()} cores)\n`);
  // execArgv carries the TypeScript loader.
  const args = [...process.execArgv, '--expose-gc', entryOf(name), ...flags];
  return spawnSync(process.execPath, args, { stdio: 'inherit' }).status ?? 1;
}

const [name, ...flags] = process.argv.slice(2);
if (name === '--help' || name === '-h') {
  console.log(usage);
} else if (name !== undefined && !known.includes(name)) {
  console.error(`There is no benchmark named "${name}".\n${usage}`);
  process.exitCode = 1;
} else {
  const chosen = name === undefined ? HEADLINE : { [name]: flags };
  for (const [each, itsFlags] of Object.entries(chosen)) process.exitCode ||= run(each, itsFlags);
}
