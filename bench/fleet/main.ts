// Scores simulated fleets that share a limit, beside the same fleets with a limit each. Arguments pick scenarios.
import { flyball } from '../simulator/contenders.ts';
import { sharing } from '../simulator/fleet/contender.ts';
import { sizes, troubles } from '../simulator/fleet/scenarios.ts';
import { type Contender, trial } from '../simulator/trial.ts';
import { type Cell, printTable } from '../support/table.ts';

const SEEDS = [1, 2];
const CONTENDERS: Record<string, (seed: number) => Contender> = {
  'Shared, Redis 1 ms away': (seed) => sharing(1, seed),
  'Shared, Redis 20 ms away': (seed) => sharing(20, seed),
  'A limit each': () => flyball('knee'),
};

const chosen = process.argv.slice(2);
const rows: Cell[][] = [];
for (const [name, scenario] of Object.entries({ ...sizes, ...troubles })) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  const row = [name];
  for (const contender of Object.values(CONTENDERS)) {
    let sum = 0;
    for (const seed of SEEDS) sum += (await trial(contender(seed), scenario, seed)).score;
    row.push((sum / SEEDS.length).toFixed(2));
  }
  rows.push(row);
}
printTable(['Scenario', ...Object.keys(CONTENDERS)], rows);
// The trials' calls still wait, and rejecting each of them would take long.
process.exit();
