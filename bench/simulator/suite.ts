import { printTable } from '../support/table.ts';
import { contenderNamed } from './contenders.ts';
import type { Scenarios } from './scenarios.ts';
import { type Result, type Trace, trial } from './trial.ts';

/** One law's results over a set of scenarios, with one seed. */
export interface Run {
  readonly law: string;
  readonly seed: number;
  readonly results: ReadonlyMap<string, Result>;
  readonly mean: number;
  readonly lowest: number;
  readonly lowestOn: string;
}

export async function runSuite(law: string, scenarios: Scenarios, seed: number, trace?: Trace): Promise<Run> {
  const contender = contenderNamed(law);
  const results = new Map<string, Result>();
  const summary = { mean: 0, lowest: Infinity, lowestOn: '' };
  const entries = Object.entries(scenarios);
  for (const [name, scenario] of entries) {
    const result = await trial(contender, scenario, seed, trace);
    results.set(name, result);
    summary.mean += result.score / entries.length;
    if (result.score < summary.lowest) Object.assign(summary, { lowest: result.score, lowestOn: name });
  }
  return { law, seed, results, ...summary };
}

/** A row for each scenario and a column for each run. A single run has room for the causes of its scores. */
export function printScores(runs: readonly Run[]): void {
  const detailed = runs.length === 1;
  const oneSeed = runs.every(({ seed }) => seed === runs[0]?.seed);
  const titles = runs.map(({ law, seed }) => (oneSeed ? law : `${law}, seed ${seed}`));
  const cells = ({ score, stretch, failedShare, foul }: Result): string[] => [
    score.toFixed(2) + (foul && detailed ? ` (${foul})` : ''),
    ...(detailed ? [`×${stretch.toFixed(2)}`, `${(100 * failedShare).toFixed(1)}%`] : []),
  ];
  const names = [...(runs[0]?.results.keys() ?? [])];
  printTable(
    ['Scenario', ...titles, ...(detailed ? ['Latency', 'Failed'] : [])],
    names.map((name) => [name, ...runs.flatMap(({ results }) => cells(results.get(name)!))]),
  );
}

export function printSummary(runs: readonly Run[]): void {
  printTable(
    ['Law', 'Seed', 'Mean', 'Lowest', 'Lowest on'],
    runs.map(({ law, seed, mean, lowest, lowestOn }) => [law, seed, mean.toFixed(3), lowest.toFixed(3), lowestOn]),
  );
}
