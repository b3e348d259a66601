// Scores a limiter on whole jobs, in virtual time. docs/benchmarks.md explains the score.
import { Command, Option } from 'commander';
import { contenderNamed, LAWS } from '../simulator/contenders.ts';
import { range } from '../simulator/range.ts';
import { type Cell, printTable } from '../support/table.ts';
import { drawJobs, type Job } from './job.ts';
import { type Scored, scoreJobs, summarise } from './run.ts';

const { random, law, length, each } = new Command('npm run bench -- jobs')
  .addOption(new Option('--random <from-to>', 'the jobs, by number').argParser(range).default([1, 180], '1-180'))
  .addOption(new Option('--law <name>', 'the limiter').choices(LAWS).default('knee'))
  .addOption(new Option('--length <factor>', 'so many times the tasks').choices(['1', '2', '4', '8']).default('1'))
  .option('--each', 'print a row for each job')
  .parse()
  .opts<{ random: [number, number]; law: string; length: string; each?: true }>();

const scored = await scoreJobs(contenderNamed(law), drawJobs(...random, Number(length)));
const tagsOf = ({ kind, order, caller, start }: Job): string[] => [kind, order, caller, `from the ${start}`];

function summary(label: string, some: readonly Scored[]): Cell[] {
  const { mean, unchanged, harmed } = summarise(some);
  return [label, mean.toFixed(3), unchanged.toFixed(3), `${harmed} of ${some.length}`];
}

if (each) {
  printTable(
    ['Job', 'What', 'Start', 'Best', law, 'Unchanged'],
    scored.map(({ job, start, best, score, unchanged, harmed }) => [
      job.number,
      tagsOf(job).join(', '),
      start,
      best,
      score.toFixed(2) + (harmed ? ' HARMED' : ''),
      unchanged.toFixed(2),
    ]),
  );
}
const tags = new Set([0, 1, 2, 3].flatMap((column) => scored.map(({ job }) => tagsOf(job)[column]!).toSorted()));
const having = (tag: string): Scored[] => scored.filter(({ job }) => tagsOf(job).includes(tag));
printTable(
  ['Jobs', law, 'Unchanged', 'Harmed'],
  [summary('all', scored), ...[...tags].map((tag) => summary(tag, having(tag)))],
);
