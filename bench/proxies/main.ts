// `enforce` with its defaults behind real nginx and HAProxy, beside the starting number and a well-tuned setting.
import { Command, InvalidArgumentError, Option } from 'commander';
import { printTable } from '../support/table.ts';
import { CASES } from './cases.ts';
import { CONTENDERS, type ContenderName, measure, ROUND_TRIP_MS, summarize } from './measure.ts';

const ALL = Object.keys(CONTENDERS) as ContenderName[];

function positive(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

function someOf(flag: string, what: string, known: readonly string[]): Option {
  return new Option(`${flag} <names>`, `${what}: ${known.join(', ')}`).default(known, 'all').argParser((text) => {
    if (text.split(',').every((name) => known.includes(name))) return text.split(',');
    throw new InvalidArgumentError(`Use ${known.join(', ')}.`);
  });
}

const { only, contenders, seconds, roundTripMs, trace } = new Command('npm run bench -- proxies')
  .addOption(someOf('--only', 'just these cases', Object.keys(CASES)))
  .addOption(someOf('--contenders', 'just these settings', ALL))
  .option('--seconds <count>', 'how long the cases run, side by side', positive, 60)
  .option('--round-trip-ms <ms>', 'the least time that an answer takes', positive, ROUND_TRIP_MS)
  .option('--trace', "print enforce's limit, totals and reason each second")
  .parse()
  .opts<{ only: string[]; contenders: ContenderName[]; seconds: number; roundTripMs: number; trace?: true }>();

const cases = Object.fromEntries(only.map((name) => [name, CASES[name]!]));
const figures = await measure(cases, contenders, { seconds, roundTripMs, trace: trace && console.log });

printTable(
  ['Case', 'Allowed a second', 'Setting', 'Score', 'Successes a second', 'Failed', 'Mean ms'],
  figures.map((each) => [
    each.name,
    each.case.perSecond,
    each.contender,
    each.score.toFixed(2),
    each.perSecond.toFixed(1),
    `${(100 * each.failedShare).toFixed(1)}%`,
    Math.round(each.meanMs),
  ]),
);
printTable(
  ['Setting', 'Mean', 'Lowest'],
  contenders.map((contender) => {
    const { mean, lowest } = summarize(figures, contender);
    return [contender, mean.toFixed(2), lowest.toFixed(2)];
  }),
);
