// The simulated figures of docs/benchmarks.md.
import { type Cell, printTable } from '../support/table.ts';
import { everyday } from './everyday.ts';
import { generated, mixtures } from './generate.ts';
import { type Scenarios, scenarios } from './scenarios.ts';
import { type Run, runSuite } from './suite.ts';

const RIVALS = ['gradient2', 'netflix-vegas-windowed', 'netflix-gradient2-windowed', 'fixed-56'];

type Row = [label: string, law: string, set: Scenarios];

const figures = ({ mean, low, lowest, harmed, results }: Run): Cell[] => [
  ...[mean, low, lowest].map((score) => score.toFixed(2)),
  `${harmed?.length} of ${results.size}`,
];

async function print(title: string, rows: Row[]): Promise<void> {
  const cells: Cell[][] = [];
  for (const [label, law, set] of rows) cells.push([label, ...figures(await runSuite(law, set, { harm: true }))]);
  printTable([title, 'Mean', 'Fifth percentile', 'Lowest', 'Harmed'], cells);
}

export async function printReport(): Promise<void> {
  await print('Set', [
    ['--random 5001-5200', 'knee', generated(5001, 5200)],
    ['--mixtures 5001-5200', 'knee', mixtures(5001, 5200)],
    ['--random 1-200', 'knee', generated(1, 200)],
    ['--set everyday', 'knee', everyday],
    ['--set standard', 'knee', scenarios],
  ]);
  await print('Rival', [
    ['aws-adaptive, everyday', 'aws-adaptive', everyday],
    ...RIVALS.map((law): Row => [`${law}, standard`, law, scenarios]),
  ]);
}
