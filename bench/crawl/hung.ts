// Hosts that accept a call and never answer, among healthy ones.
import { createController, createKeyedLimiter, type KeyedLimiterOptions } from 'flyball';
import PQueue from 'p-queue';
import { printTable } from '../support/table.ts';
import { SimulatedClock } from '../worker/clock.ts';
import type { Crawler } from './crawlers.ts';
import { queueing, silent } from './hosts.ts';

const PAGES = 50;
const LONGEST_MS = 120_000;

const flyball =
  (options: KeyedLimiterOptions): Crawler =>
  async (clock, hosts, input, report) => {
    const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    controller.on('warning', () => {});
    const { map } = createKeyedLimiter({ controller, ...options });
    const results = map(input, (host, { signal }) => hosts[host]!(signal), { key: String, settle: true });
    for await (const { item, ok } of results) report(item, ok);
  };

const pQueues =
  (maxTotal: number): Crawler =>
  (_clock, hosts, input, report) => {
    const total = new PQueue({ concurrency: maxTotal });
    const queues = hosts.map(() => new PQueue({ concurrency: 16 }));
    const fetchPage = (host: number) => total.add(() => hosts[host]!(new AbortController().signal));
    return Promise.all(input.map((host) => queues[host]!.add(() => fetchPage(host)).then(() => report(host, true))));
  };

const CRAWLERS = {
  flyball: flyball({}),
  enforce: flyball({ mode: 'enforce' }),
  'enforce, 500, 10 s': flyball({ mode: 'enforce', maxTotal: 500, timeoutMs: 10_000, retry: true }),
  'p-queue, 1,000': pQueues(1000),
  'p-queue, no total': pQueues(Infinity),
};

/** The seconds until the healthy hosts are done, or else the part of their pages that was fetched. */
async function crawl(count: number, percentHung: number, crawler: Crawler): Promise<string> {
  const clock = new SimulatedClock();
  const hung = (count * percentHung) / 100;
  // Sorted by host, with the hung ones first.
  const hosts = Array.from({ length: count }, (_, index) => (index < hung ? silent : queueing(clock, 16, 250)));
  const input = hosts.flatMap((_, host) => Array<number>(PAGES).fill(host));
  const wanted = (count - hung) * PAGES;
  let [fetched, doneAt] = [0, 0];
  void crawler(clock, hosts, input, (_host, isFetched) => {
    if (isFetched) [fetched, doneAt] = [fetched + 1, clock.now()];
  });
  while (fetched < wanted && clock.now() < LONGEST_MS) await clock.advance(1000);
  return fetched < wanted ? `stuck at ${Math.floor((100 * fetched) / wanted)}%` : (doneAt / 1000).toFixed(1);
}

export async function compareOnHungHosts(): Promise<void> {
  const rows: string[][] = [];
  for (const count of [40, 200, 1000]) {
    for (const percent of [0, 5, 30]) {
      const row = [`${count} hosts, ${percent}% hung`];
      for (const crawler of Object.values(CRAWLERS)) row.push(await crawl(count, percent, crawler));
      rows.push(row);
    }
  }
  printTable(['healthy hosts done, s', ...Object.keys(CRAWLERS)], rows);
}
