import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { ClientName } from '../../servers/kafka-clients.ts';
import { condaPackage, mavenDependencies, run, tempFolder } from '../../servers/support/index.ts';
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';
import { filledTopic } from './topics.ts';

const ROUNDS = 3;
const CASES = [
  { records: 20_000, bytes: 100, concurrency: 16, mostMs: 5 },
  { records: 100_000, bytes: 1000, concurrency: 256, mostMs: 5 },
  { records: 200_000, bytes: 100, concurrency: 16, mostMs: 0 },
];
/** Left to itself, a JVM lets its heap grow to a quarter of the machine. */
const JVM = ['-Xmx128m', '-XX:+UseParallelGC'];

const beside = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

async function buildRival(): Promise<string[]> {
  const jars = await mavenDependencies('parallel-consumer', [
    'io.confluent.parallelconsumer:parallel-consumer-core:0.5.3.3',
  ]);
  const jdk = dirname(await condaPackage('openjdk=21', 'jwebserver'));
  const classes = tempFolder('classes');
  await run(join(jdk, 'javac'), ['-cp', `${jars}/*`, '-d', classes, beside('ParallelConsumer.java')]);
  return [join(jdk, 'java'), ...JVM, '-cp', `${jars}/*:${classes}`, 'ParallelConsumer'];
}

/** Beside Confluent's parallel-consumer for Java, at the same concurrency. Each run is a new process. */
export async function rival(address: string, clients: readonly ClientName[]): Promise<void> {
  const ours = clients.map((client) => [process.execPath, ...process.execArgv, beside('rival-child.ts'), client]);
  const commands = [await buildRival(), ...ours];
  const rows = [];
  for (const { records, bytes, concurrency, mostMs } of CASES) {
    const settings = [address, await filledTopic(address, records, bytes), records, concurrency, mostMs].map(String);
    const runs = commands.map((): [perSecond: number, residentMiB: number][] => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, [program = '', ...args]] of commands.entries()) {
        runs[index]?.push(JSON.parse(/^\[.*\]$/m.exec(await run(program, [...args, ...settings]))?.[0] ?? ''));
      }
    }
    const medians = (all: number[][]): number[] => [0, 1].map((at) => Math.round(median(all.map((one) => one[at]!))));
    rows.push([`${records} of ${bytes} B, 0 to ${mostMs} ms, ${concurrency} at once`, ...runs.flatMap(medians)]);
  }
  const columns = ['parallel-consumer', ...clients].flatMap((name) => [`${name}, records/s`, 'peak MiB']);
  printTable(['Case', ...columns], rows);
}
