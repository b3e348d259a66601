import { constants } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../../support/errors.ts';
import { parsePort } from '../serve.ts';
import type { DemoOptions } from './demo.ts';

/** The whole backlog is held in memory, and grows with the length of the run. */
const SECONDS = { least: 3, most: 300, usual: 45 };

function parseSeconds(value: string): number {
  const seconds = Number(value);
  if (Number.isInteger(seconds) && seconds >= SECONDS.least && seconds <= SECONDS.most) return seconds;
  throw new InvalidArgumentError(`Give a whole number from ${SECONDS.least} to ${SECONDS.most}.`);
}

function fail(error: unknown): void {
  console.error(messageOf(error));
  process.exitCode = 1;
}

async function demo(options: DemoOptions): Promise<void> {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    // Not `once`: under `npm start`, one Ctrl-C arrives both from the terminal and from npm.
    process.on(signal, () => {
      process.exitCode = 128 + constants.signals[signal];
      stop.abort();
    });
  }
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // EPIPE only means that the reader has left, as `head` does.
    if (error.code !== 'EPIPE' && !stop.signal.aborted) fail(error);
    stop.abort();
  });
  try {
    // Loaded here so that the other commands do not wait for an HTTP client.
    const { runDemo } = await import('./demo.ts');
    await runDemo(options, stop.signal);
  } catch (error) {
    fail(error);
  }
}

export function demoCommand(): Command {
  return new Command('demo')
    .description('race two fixed limits and an adaptive one against a local HTTP service whose capacity changes')
    .option('--seconds <n>', 'how long to run', parseSeconds, SECONDS.usual)
    .option('--port <n>', "the dashboard's port on 127.0.0.1; 0 takes a free one", parsePort, 0)
    .action(demo);
}
