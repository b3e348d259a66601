import { Command } from 'commander';
import { runStoppable, wholeNumber } from '../foreground.ts';
import { parsePort } from '../serve.ts';
import type { DemoOptions } from './demo.ts';

/** The whole backlog is held in memory, and grows with the length of the run. */
const SECONDS = { least: 3, most: 300, usual: 45 };

// Loaded late so that the other commands do not wait for an HTTP client.
const demo = (options: DemoOptions): Promise<void> =>
  runStoppable(async (stop) => (await import('./demo.ts')).runDemo(options, stop));

export function demoCommand(): Command {
  return new Command('demo')
    .description('race two fixed limits and an adaptive one against a local HTTP service whose capacity changes')
    .option('--seconds <n>', 'how long to run', wholeNumber(SECONDS.least, SECONDS.most), SECONDS.usual)
    .option('--port <n>', "the dashboard's port on 127.0.0.1; 0 takes a free one", parsePort, 0)
    .action(demo);
}
