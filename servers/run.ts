// `npm run test:servers -- NAME...` runs the suites in test/servers/ against real servers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { Argument, Command } from 'commander';
import type { JsonTestResults } from 'vitest/node';

/** Their servers are large, so they take turns. The other suites mostly wait, and run beside them. */
const HEAVY = ['conductor', 'kafka', 'kafka-releases', 'rabbitmq', 'sqs', 'temporal'];
/** These judge real throughput, so nothing runs beside them. */
const ALONE = ['proxies', 'shared-throughput'];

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
const names = command.args.length > 0 ? command.args : known;

const reports = mkdtempSync(`${tmpdir()}/flyball-reports-`);
const failed: string[] = [];

/** With several suites, each one's output is printed whole when it ends. */
async function runSuite(name: string): Promise<void> {
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'servers/vitest.config.ts'];
  args.push('--reporter=verbose', '--reporter=json', `--outputFile.json=${reports}/${name}.json`);
  if (file) args.push(file);
  if (test) args.push('--testNamePattern', test);
  // Each of Confluent's consumers keeps a thread of the pool busy.
  const env = { ...process.env, SERVER_SUITE: name, UV_THREADPOOL_SIZE: '16' };
  const startedAt = performance.now();
  const log = `${reports}/${name}.log`;
  const output = names.length > 1 ? openSync(log, 'w') : 'inherit';
  const [status] = await once(
    spawn(process.execPath, args, { cwd: root, env, stdio: ['ignore', output, output] }),
    'exit',
  );
  if (output !== 'inherit') console.log(readFileSync(log, 'utf8'));
  console.log(`Suite ${name} took ${Math.round((performance.now() - startedAt) / 1000)} s.`);
  if (status !== 0) failed.push(name);
}

async function runInTurn(suites: readonly string[]): Promise<void> {
  for (const name of suites) await runSuite(name);
}

/** The whole run's output is long, so what failed is said again at its end. */
function repeatFailures(name: string): void {
  const report = `${reports}/${name}.json`;
  if (!existsSync(report)) return;
  for (const { message, assertionResults } of (JSON.parse(readFileSync(report, 'utf8')) as JsonTestResults)
    .testResults) {
    if (message) console.error(`${name}: ${message.slice(0, 400)}`);
    for (const { status, fullName, failureMessages } of assertionResults) {
      if (status === 'failed') console.error(`${name}: ${fullName}\n  ${failureMessages?.[0]?.slice(0, 400)}`);
    }
  }
}

await Promise.all([
  runInTurn(names.filter((name) => HEAVY.includes(name))),
  runInTurn(names.filter((name) => ![...HEAVY, ...ALONE].includes(name))),
]);
await runInTurn(names.filter((name) => ALONE.includes(name)));
failed.forEach(repeatFailures);
rmSync(reports, { recursive: true });
if (failed.length > 0) {
  console.error(`Failed: ${failed.join(', ')}`);
  process.exitCode = 1;
}
