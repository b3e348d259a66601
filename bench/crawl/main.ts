// A crawl of 40 simulated hosts, two of them dead, in virtual time: a keyed limiter beside a p-queue for each host.
import { type Cell, printTable } from '../support/table.ts';
import { SimulatedClock } from '../worker/clock.ts';
import { type Crawler, flyball, pQueues } from './crawlers.ts';
import { closed, type Host, queueing, rationing, refusing, silent } from './hosts.ts';
import { compareOnHungHosts } from './hung.ts';

const LIVE_HOSTS = 38;
const DEAD_HOSTS = 2;
const CAPACITIES = [2, 4, 8, 16, 32];
const LONGEST_MS = 1_800_000;

interface Web {
  host(clock: SimulatedClock, index: number): Host;
  pages(index: number): number;
}

const capacityOf = (index: number): number => CAPACITIES[index % CAPACITIES.length]!;
const mixed: Web['host'] = (clock, index) => {
  const kind = [queueing, refusing, rationing][index % 3]!;
  return kind(clock, capacityOf(index) * (kind === rationing ? 4 : 1), 250);
};

const WEBS: Record<string, Web> = {
  'alike, each serves 8 at once': { host: (clock) => queueing(clock, 8, 250), pages: () => 1000 },
  'mixed, equal sites': { host: mixed, pages: () => 500 },
  'mixed, large sites on large hosts': { host: mixed, pages: (index) => 100 * capacityOf(index) },
  'mixed, 20 pages each': { host: mixed, pages: () => 20 },
};

async function crawl(web: Web, crawler: Crawler): Promise<Cell[]> {
  const clock = new SimulatedClock();
  const figures = { requests: 0, refused: 0, fetched: 0, lost: 0, early: 0, liveDoneAt: 0 };
  const live = Array.from({ length: LIVE_HOSTS }, (_, index): Host => {
    const host = web.host(clock, index);
    return async (signal) => {
      figures.requests++;
      const page = await host(signal);
      if (page.status !== 200) figures.refused++;
      return page;
    };
  });
  // Sorted by host, with the dead ones first.
  const hosts = [closed(clock), silent, ...live];
  const input = hosts.flatMap((_, host) => Array<number>(web.pages(Math.max(0, host - DEAD_HOSTS))).fill(host));
  let endedAt: number | undefined;
  const report = (host: number, isFetched: boolean): void => {
    if (host < DEAD_HOSTS) return;
    figures[isFetched ? 'fetched' : 'lost']++;
    if (isFetched && clock.now() <= 30_000) figures.early++;
    figures.liveDoneAt = clock.now();
  };
  void crawler(clock, hosts, input, report).then(() => (endedAt = clock.now()));
  while (endedAt === undefined && clock.now() < LONGEST_MS) await clock.advance(1000);
  const seconds = (ms: number): string => (ms / 1000).toFixed(1);
  const refused = `${((100 * figures.refused) / figures.requests).toFixed(1)}%`;
  return [figures.early, seconds(figures.liveDoneAt), seconds(endedAt ?? Infinity), figures.lost, refused];
}

const CRAWLERS = {
  flyball,
  ...Object.fromEntries([4, 8, 16, 32].map((each) => [`p-queue, ${each} a host`, pQueues(each)])),
};

for (const [title, web] of Object.entries(WEBS)) {
  const rows: Cell[][] = [];
  for (const [name, crawler] of Object.entries(CRAWLERS)) rows.push([name, ...(await crawl(web, crawler))]);
  printTable([title, 'pages in 30 s', 'live hosts done, s', 'all done, s', 'pages lost', 'refused'], rows);
}

await compareOnHungHosts();
