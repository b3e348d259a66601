import { writeFileSync } from 'node:fs';
import { Command } from 'commander';
import { systemClock } from '../../support/clock.ts';
import { runStoppable, wholeNumber } from '../foreground.ts';
import { describe, picture, progressLine } from './report.ts';
import { TuneSearch } from './search.ts';
import type { RequestOptions } from './targets.ts';

interface TuneOptions extends RequestOptions {
  readonly max: number;
  readonly seconds: number;
  readonly json?: boolean;
  readonly svg?: string;
}

async function tune(words: string[], options: TuneOptions, stop: AbortSignal): Promise<void> {
  // Loaded late so that the other commands do not wait for an HTTP client.
  const { commandTarget, urlTarget } = await import('./targets.ts');
  const target = process.argv.includes('--') ? commandTarget(words, options) : urlTarget(words, options);
  const search = new TuneSearch(target.call, { ...options, clock: systemClock, stop }, (level) =>
    console.error(progressLine(level)),
  );
  const finding = await search.run().finally(target.close);
  console.log(options.json ? JSON.stringify(finding) : describe(finding).join('\n'));
  if (options.svg !== undefined) writeFileSync(options.svg, picture(finding));
  if (finding.concurrency === null) process.exitCode ||= 1;
}

export function tuneCommand(): Command {
  return new Command('tune')
    .description('find the concurrency for a URL or a command, by calling it again and again')
    .usage('URL [options]  |  [options] -- COMMAND')
    .argument('<target...>', 'a URL, or after -- a command')
    .option('-X, --method <name>', 'default: GET, or POST with a body')
    .option(
      '-H, --header <line>',
      "such as 'accept: text/html'; may be repeated",
      (line, all: string[] | undefined) => [...(all ?? []), line],
    )
    .option('-d, --body <text>', "the request's body")
    .option('--max <n>', 'never more at once', wholeNumber(1, 10_000), 64)
    .option('--seconds <n>', 'the longest to run', wholeNumber(1, 86_400), 30)
    .option('--json', 'print the result as JSON')
    .option('--svg <file>', 'save the picture')
    .action((words: string[], options: TuneOptions) => runStoppable((stop) => tune(words, options, stop)));
}
