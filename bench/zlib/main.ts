// Real work of very uneven size: gzip over files of 3 kB to 16 MB, beside p-map at its best number.
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Command } from 'commander';
import { createLimiter } from 'flyball';
import pMap from 'p-map';
import { seededRandom } from '../../src/support/random.ts';
import { type Cell, printTable } from '../support/table.ts';

const [SMALLEST, LARGEST] = [3e3, 16e6];
const FIXED = [2, 4, 16];

const { files } = new Command('npm run bench -- zlib')
  .option('--files <count>', 'how many', Number, 1500)
  .parse()
  .opts<{ files: number }>();
if (!(Number.isInteger(files) && files > 0)) throw new RangeError('--files must be a whole number above 0.');

const random = seededRandom(1);
const text = Buffer.alloc(LARGEST).map(() => 97 + 16 * random() ** 2);
// Most files are small, and most bytes are in the few large ones.
const shuffled = Array.from({ length: files }, () =>
  text.subarray(0, SMALLEST * (LARGEST / SMALLEST) ** (random() ** 4)),
);
const ORDERS = { shuffled, 'smallest first': shuffled.toSorted((a, b) => a.length - b.length) };
const compress = (file: Uint8Array): Promise<Buffer> => promisify(gzip)(file, { level: 1 });

async function seconds(run: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await run();
  return (performance.now() - startedAt) / 1000;
}

const rows: Cell[][] = [];
for (const [order, batch] of Object.entries(ORDERS)) {
  let best = { limit: 0, took: Infinity };
  for (const limit of FIXED) {
    const took = await seconds(() =>
      pMap(batch, async (file) => (await compress(file)).length, { concurrency: limit }),
    );
    if (took < best.took) best = { limit, took };
  }
  for (const isSized of [false, true]) {
    const limiter = createLimiter({ mode: 'enforce' });
    const limits = [limiter.snapshot().limit];
    const one = async (file: Uint8Array): Promise<void> => {
      await limiter.run(() => compress(file), isSized ? { size: file.length } : {});
      limits.push(limiter.snapshot().limit);
    };
    const took = await seconds(() => Promise.all(batch.map(one)));
    await limiter.close();
    const fixed = `${best.took.toFixed(1)} s at ${best.limit}`;
    const range = `${Math.min(...limits)} to ${Math.max(...limits)}`;
    rows.push([order, isSized ? 'yes' : 'no', fixed, `×${(took / best.took).toFixed(2)}`, range]);
  }
}
printTable(['Order', '`size`', 'p-map at its best', 'Time under `enforce`', 'Its limits'], rows);
