// Switches off each mechanism of the default law in turn, and shows what that costs on generated scenarios and jobs.
import { Command, Option } from 'commander';
import { TUNING } from '../../src/laws/knee/constants.ts';
import { drawJobs } from '../jobs/job.ts';
import { scoreJobs, summarise } from '../jobs/run.ts';
import { contenderNamed } from '../simulator/contenders.ts';
import { generated } from '../simulator/generate.ts';
import { quick } from '../simulator/quick.ts';
import { range } from '../simulator/range.ts';
import { runSuite } from '../simulator/suite.ts';
import { type Cell, printTable } from '../support/table.ts';
import { MECHANISMS } from './mechanisms.ts';

const names = Object.keys(MECHANISMS);
const { random, only } = new Command('npm run bench -- ablation')
  .addOption(new Option('--random <from-to>', 'the cases, by number').argParser(range).default([1, 150], '1-150'))
  .addOption(new Option('--only <names...>', 'just these mechanisms').choices(names).default(names, 'all'))
  .parse()
  .opts<{ random: [number, number]; only: string[] }>();

const scenarios = quick(generated(...random));
const jobs = drawJobs(...random);
const standard = { ...TUNING };
const rows: Cell[][] = [];
for (const name of ['nothing', ...only]) {
  Object.assign(TUNING, standard, MECHANISMS[name]);
  const phases = await runSuite('knee', scenarios, { harm: true });
  const whole = summarise(await scoreJobs(contenderNamed('knee'), jobs));
  rows.push([name, whole.mean.toFixed(3), whole.harmed, phases.mean.toFixed(3), phases.harmed!.length]);
}
console.log(`${jobs.length} jobs and ${Object.keys(scenarios).length} scenarios.\n`);
printTable(['Switched off', 'Jobs', 'Harmed', 'Phases', 'Harmed'], rows);
