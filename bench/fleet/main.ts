// Scores simulated fleets that share a limit.
import { Argument, Command } from 'commander';
import { flyball } from '../simulator/contenders.ts';
import { sharing } from '../simulator/fleet/contender.ts';
import { sizes, troubles } from '../simulator/fleet/scenarios.ts';
import { trial } from '../simulator/trial.ts';
import { type Cell, printTable } from '../support/table.ts';

const scenarios = { ...sizes, ...troubles };
const command = new Command('npm run bench -- fleet')
  .addArgument(new Argument('[names...]', 'scenarios to run; all by default').choices(Object.keys(scenarios)))
  .option('--seed <n>', 'a seed repeats exactly', Number, 1)
  .option('--round-trip <ms>', 'the mean time to Redis and back', Number, 2)
  .option('--unshared', 'give each instance a limit of its own, to compare')
  .parse();
const { seed, roundTrip, unshared } = command.opts<{ seed: number; roundTrip: number; unshared?: boolean }>();

const rows: Cell[][] = [];
for (const [name, scenario] of Object.entries(scenarios)) {
  if (command.args.length > 0 && !command.args.includes(name)) continue;
  const { score } = await trial(unshared ? flyball('knee') : sharing(roundTrip, seed), scenario, seed);
  rows.push([name, score.toFixed(2)]);
}
printTable(['Scenario', 'Score'], rows);
// The trials' calls still wait, and rejecting each of them would take long.
process.exit();
