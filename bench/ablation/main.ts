// Switches off each mechanism of the default law in turn, and shows what that costs on generated scenarios.
import { Command, Option } from 'commander';
import { TUNING } from '../../src/laws/knee/constants.ts';
import { generated } from '../simulator/generate.ts';
import { quick } from '../simulator/quick.ts';
import { range } from '../simulator/range.ts';
import { runSuite } from '../simulator/suite.ts';
import { type Cell, printTable } from '../support/table.ts';
import { MECHANISMS } from './mechanisms.ts';

const names = Object.keys(MECHANISMS);
const { random, only } = new Command('npm run bench -- ablation')
  .addOption(new Option('--random <from-to>', 'the scenarios, by number').argParser(range).default([1, 300], '1-300'))
  .addOption(new Option('--only <names...>', 'just these mechanisms').choices(names).default(names, 'all'))
  .parse()
  .opts<{ random: [number, number]; only: string[] }>();

const scenarios = quick(generated(...random));
const standard = { ...TUNING };
const whole = await runSuite('knee', scenarios, { harm: true });
const rows: Cell[][] = [['nothing', whole.mean.toFixed(3), whole.harmed!.length, '']];

for (const name of only) {
  Object.assign(TUNING, standard, MECHANISMS[name]);
  const { mean, harmed, results } = await runSuite('knee', scenarios, { harm: true });
  const losses = [...results].map(([on, { score }]) => ({ on, from: whole.results.get(on)!.score, to: score }));
  const { on, from, to } = losses.reduce((a, b) => (b.from - b.to > a.from - a.to ? b : a));
  rows.push([name, mean.toFixed(3), harmed!.length, `${from.toFixed(2)} to ${to.toFixed(2)} on ${on}`]);
}
console.log(`${whole.results.size} scenarios.\n`);
printTable(['Switched off', 'Mean', 'Harmed', 'Largest loss'], rows);
