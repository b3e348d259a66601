// `npm run test:servers -- NAME...` runs the suites in test/servers/ against real servers.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Argument, Command } from 'commander';

const root = fileURLToPath(new URL('..', import.meta.url));
const known = readdirSync(`${root}test/servers`, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map((entry) => entry.name);

const command = new Command('npm run test:servers --')
  .addArgument(new Argument('[names...]', 'suites to run; all by default').choices(known))
  .option('-f, --file <text>', 'run only files whose path contains this')
  .option('-t, --test <pattern>', 'run only tests whose name matches this')
  .parse();
const { file, test } = command.opts<{ file?: string; test?: string }>();

function passes(name: string): boolean {
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'servers/vitest.config.ts'];
  if (file) args.push(file);
  if (test) args.push('--testNamePattern', test);
  const env = { ...process.env, SERVER_SUITE: name };
  return spawnSync(process.execPath, args, { cwd: root, env, stdio: 'inherit' }).status === 0;
}

const failed = (command.args.length > 0 ? command.args : known).filter((name) => !passes(name));
if (failed.length > 0) {
  console.error(`Failed: ${failed.join(', ')}`);
  process.exitCode = 1;
}
