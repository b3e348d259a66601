import { Command, InvalidArgumentError, Option } from 'commander';
import { LONGEST_TIMER_MS } from '../../support/clock.ts';
import { LOOPBACK, parsePort } from '../serve.ts';
import { otherCopyFor } from './load.ts';
import type { RunFlags } from './run.ts';

/** Kubernetes and ECS kill a process 30 s after SIGTERM. */
const DRAIN_SECONDS = 25;

function parseSeconds(value: string): number {
  if (/^\d+(\.\d+)?$/.test(value) && 1000 * Number(value) <= LONGEST_TIMER_MS) return Number(value);
  throw new InvalidArgumentError('Give a number of seconds, such as 25.');
}

export function runCommand(): Command {
  return new Command('run')
    .description('run a module that creates workers, and drain them on SIGTERM')
    .argument('<module>', 'a JavaScript or TypeScript file')
    .option('-c, --config <file>', 'an INI file to apply to its lanes, and to read again on SIGHUP')
    .option('--state <file>', 'a JSON file in which named lanes keep what they learn')
    .option('-p, --port <number>', 'serve the dashboard, /metrics and /healthz', parsePort)
    .option('--host <address>', `the address to serve on (default: ${LOOPBACK})`)
    .option(
      '--drain-timeout <seconds>',
      'how long to wait for running work after a signal',
      parseSeconds,
      DRAIN_SECONDS,
    )
    .addOption(
      new Option('--log-level <level>', 'debug logs every decision').choices(['debug', 'info', 'warn']).default('info'),
    )
    .addOption(
      new Option('--log-format <format>', 'by default text on a terminal, else json').choices(['text', 'json']),
    )
    .action(async (module: string, flags: RunFlags, command: Command) => {
      if (flags.host !== undefined && flags.port === undefined) command.error('error: --host needs --port.');
      // Node takes an empty host for every interface, and an unset shell variable gives one.
      if (flags.host?.trim() === '') command.error('error: --host is empty. For every interface, give 0.0.0.0.');
      const otherCli = otherCopyFor(module);
      if (otherCli) return import(otherCli);
      // Loaded here so that the other commands do not wait for a logger.
      const { run } = await import('./run.ts');
      await run(module, flags);
    });
}
