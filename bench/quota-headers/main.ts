// How much of a quota `enforce` uses, and how many calls are refused, when only headers tell of it.
import { printTable } from '../support/table.ts';
import { CASES } from './cases.ts';
import { type Figures, trial } from './trial.ts';

const cells = ({ usedShare, refusedShare }: Figures): string[] =>
  [usedShare, refusedShare].map((share) => `${(100 * share).toFixed(1)}%`);

const rows: string[][] = [];
for (const [name, each] of Object.entries(CASES)) {
  rows.push([name, ...cells(await trial(each)), ...cells(await trial({ ...each, headers: 'none' }))]);
}
printTable(['Quota', 'Used', 'Refused', 'Used without headers', 'Refused without headers'], rows);
