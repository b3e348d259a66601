// Scores limiters on simulated downstreams, in virtual time. docs/benchmarks.md explains the score.
import { inspect } from 'node:util';
import { Command, InvalidArgumentError, Option } from 'commander';
import { contenderNamed, LAWS } from './contenders.ts';
import { everyday } from './everyday.ts';
import { generated, mixtures } from './generate.ts';
import { writePlots } from './plots.ts';
import { range } from './range.ts';
import { printReport } from './report.ts';
import { type Scenarios, scenarios } from './scenarios.ts';
import { printScores, printSummary, type Run, runSuite } from './suite.ts';
import type { Trace } from './trial.ts';
import { heldOut, variations } from './variations.ts';

const SETS: Readonly<Record<string, Scenarios>> = { standard: scenarios, everyday, variations, 'held-out': heldOut };

const list = (text: string): string[] => text.split(',');

function seeds(text: string): number[] {
  if (!/^\d{1,6}(,\d{1,6})*$/.test(text)) throw new InvalidArgumentError('Give whole numbers, such as 1,2,3.');
  return list(text).map(Number);
}

function score(text: string): number {
  if (!(Number(text) >= 0 && Number(text) <= 1)) throw new InvalidArgumentError('Give a score from 0 to 1.');
  return Number(text);
}

function count(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number, such as 0.');
  return Number(text);
}

function laws(text: string): string[] {
  try {
    for (const law of list(text)) contenderNamed(law);
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
  return list(text);
}

const command = new Command('npm run bench -- simulator')
  .option('--law <names>', `any of ${LAWS.join(', ')} and fixed-N`, laws, ['knee'])
  .option('--seed <numbers>', 'one run for each', seeds, [1])
  .option('--set <name>', `the scenarios: ${Object.keys(SETS).join(', ')}`, 'standard')
  .addOption(new Option('--random <from-to>', 'generated scenarios, by number').argParser(range).conflicts('set'))
  .addOption(
    new Option('--mixtures <from-to>', 'generated scenarios with two bottlenecks each')
      .argParser(range)
      .conflicts(['set', 'random']),
  )
  .option('--only <names>', 'just these scenarios of the set', list)
  .option('--trace', 'print the scenario, then the limit and the totals each simulated second')
  .option('--mean <score>', 'fail if a mean is below this', score, 0)
  .option('--low <score>', 'fail if a fifth percentile is below this', score, 0)
  .option('--worst <score>', 'fail if any score is below this', score, 0)
  .option('--harmed <count>', 'fail if more scenarios than this score under 85% of the starting number', count)
  .option('--report', 'print the tables of docs/benchmarks.md')
  .option('--plots', 'redraw docs/plots/')
  .parse();
const options = command.opts<{
  law: string[];
  seed: number[];
  set: string;
  random?: [number, number];
  mixtures?: [number, number];
  only?: string[];
  trace?: true;
  mean: number;
  low: number;
  worst: number;
  harmed?: number;
  report?: true;
  plots?: true;
}>();

function lookUp<T>(what: string, known: Readonly<Record<string, T>>, name: string): T {
  if (Object.hasOwn(known, name)) return known[name]!;
  return command.error(`There is no ${what} named "${name}". Use ${Object.keys(known).join(', ')}.`);
}

function chosenSet(): Scenarios {
  if (options.random) return generated(...options.random);
  return options.mixtures ? mixtures(...options.mixtures) : lookUp('set', SETS, options.set);
}

const holds = ({ mean, low, lowest, harmed = [] }: Run): boolean =>
  mean >= options.mean && low >= options.low && lowest >= options.worst && harmed.length <= (options.harmed ?? 0);

const set = chosenSet();
const chosen = options.only
  ? Object.fromEntries(options.only.map((name) => [name, lookUp('scenario', set, name)]))
  : set;
const trace: Trace = (second, limits, { ok, failed }) =>
  console.log(`${second}s limit ${limits.join()} ok ${ok} failed ${failed}`);

if (options.report) await printReport();
if (options.plots) await writePlots(options.seed[0]!);
if (!options.report && !options.plots) {
  if (options.trace) console.log(inspect(chosen, { depth: null, breakLength: 160 }));
  const how = { harm: options.harmed !== undefined, trace: options.trace && trace };
  const runs: Run[] = [];
  for (const law of options.law) {
    for (const seed of options.seed) runs.push(await runSuite(law, chosen, { ...how, seed }));
  }
  printScores(runs);
  printSummary(runs);
  if (!runs.every(holds)) process.exitCode = 1;
}
