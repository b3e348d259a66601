// `map` beside p-map's lazy form, on empty tasks at a limit of 100.
import { createLimiter, type Mode } from 'flyball';
import { pMapIterable } from 'p-map';
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';

const ITEMS = 200_000;
const LENGTHS = [100, ITEMS];
const mapper = async (item: number): Promise<object> => ({ item });

const flyball = (mode: Mode) => (items: number[]) =>
  createLimiter({ mode, concurrency: 100, ...(mode === 'enforce' && { maxConcurrency: 100 }) }).map(items, mapper);

const CONTENDERS: Record<string, (items: number[]) => AsyncIterable<unknown>> = {
  'flyball fixed': flyball('fixed'),
  'flyball enforce': flyball('enforce'),
  pMapIterable: (items) => pMapIterable(items, mapper, { concurrency: 100, backpressure: 400 }),
};

async function nsPerItem(map: (typeof CONTENDERS)[string], length: number): Promise<number> {
  const items = Array.from({ length }, (_, index) => index);
  const startedAt = performance.now();
  for (let done = 0; done < ITEMS; ) for await (const _ of map(items)) done++;
  return ((performance.now() - startedAt) * 1e6) / ITEMS;
}

const rows = [];
for (const [name, map] of Object.entries(CONTENDERS)) {
  const row: (string | number)[] = [name];
  for (const length of LENGTHS) {
    row.push(
      Math.round(median([await nsPerItem(map, length), await nsPerItem(map, length), await nsPerItem(map, length)])),
    );
  }
  rows.push(row);
}
printTable(['ns per item', ...LENGTHS.map((length) => `lists of ${length.toLocaleString('en-US')}`)], rows);
