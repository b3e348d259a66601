import { printTable } from '../support/table.ts';
import { contenderNamed } from './contenders.ts';
import { type Judged, type Judgement, type JudgeOptions, judge } from './judge.ts';
import type { Scenarios } from './scenarios.ts';

/** One law's results over a set of scenarios, with one seed. */
export interface Run extends Judgement {
  readonly law: string;
}

export async function runSuite(law: string, scenarios: Scenarios, options?: JudgeOptions): Promise<Run> {
  return { law, ...(await judge(contenderNamed(law), scenarios, options)) };
}

/** A row for each scenario and a column for each run. A single run has room for the causes of its scores. */
export function printScores(runs: readonly Run[]): void {
  const detailed = runs.length === 1;
  const oneSeed = runs.every(({ seed }) => seed === runs[0]?.seed);
  const titles = runs.map(({ law, seed }) => (oneSeed ? law : `${law}, seed ${seed}`));
  const cells = ({ score, stretch, failedShare, foul, unchanged, harmed }: Judged): string[] => [
    score.toFixed(2) + (harmed ? ' HARMED' : '') + (foul && detailed ? ` (${foul})` : ''),
    ...(detailed ? [`×${stretch.toFixed(2)}`, `${(100 * failedShare).toFixed(1)}%`, unchanged?.toFixed(2) ?? ''] : []),
  ];
  const names = [...(runs[0]?.results.keys() ?? [])];
  printTable(
    ['Scenario', ...titles, ...(detailed ? ['Latency', 'Failed', ...(runs[0]?.harmed ? ['Unchanged'] : [])] : [])],
    names.map((name) => [name, ...runs.flatMap(({ results }) => cells(results.get(name)!))]),
  );
}

export function printSummary(runs: readonly Run[]): void {
  printTable(
    ['Law', 'Seed', 'Mean', 'Fifth percentile', 'Lowest', 'Lowest on', ...(runs[0]?.harmed ? ['Harmed'] : [])],
    runs.map(({ law, seed, mean, low, lowest, lowestOn, harmed, results }) => [
      law,
      seed,
      ...[mean, low, lowest].map((score) => score.toFixed(3)),
      lowestOn,
      `${harmed?.length} of ${results.size}`,
    ]),
  );
}
