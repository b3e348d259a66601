import { createController, createKeyedLimiter } from 'flyball';
import PQueue from 'p-queue';
import type { SimulatedClock } from '../worker/clock.ts';
import type { Host, Page } from './hosts.ts';

/** Fetches one page for each entry of `input`, which is a host's index, and reports each. */
export type Crawler = (
  clock: SimulatedClock,
  hosts: readonly Host[],
  input: readonly number[],
  report: (host: number, isFetched: boolean) => void,
) => Promise<unknown>;

// The same for every crawler.
const MAX_TOTAL = 500;
const TIMEOUT_MS = 10_000;
const GIVE_UP_MS = 30_000;
const ATTEMPTS = 5;

export const flyball: Crawler = async (clock, hosts, input, report) => {
  const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  controller.on('warning', () => {});
  const limiter = createKeyedLimiter({
    controller,
    mode: 'enforce',
    maxTotal: MAX_TOTAL,
    timeoutMs: TIMEOUT_MS,
    retry: true,
  });
  const results = limiter.map(input, (host, { signal }) => hosts[host]!(signal), { key: String, settle: true });
  for await (const { item, value } of results) report(item, value?.status === 200);
};

/** A queue for each host inside one for the total. It backs off, pauses a host for a Retry-After and gives up on a dead one. */
export const pQueues =
  (concurrency: number): Crawler =>
  (clock, hosts, input, report) => {
    const total = new PQueue({ concurrency: MAX_TOTAL });
    const states = hosts.map(() => ({ queue: new PQueue({ concurrency }), failingSince: Infinity, pausedUntil: 0 }));
    let draws = 0;

    async function attempt(host: number): Promise<Page | undefined> {
      const timeout = new AbortController();
      const cancel = clock.after(TIMEOUT_MS, () => timeout.abort(new Error('timeout')));
      return hosts[host]!(timeout.signal)
        .catch(() => undefined)
        .finally(cancel);
    }

    async function fetchPage(host: number): Promise<boolean> {
      const state = states[host]!;
      for (let count = 0; count < ATTEMPTS; count++) {
        if (count > 0) await clock.sleep(100 * 2 ** (count - 1) * (0.5 + ((++draws * 0.618034) % 0.5)));
        while (clock.now() < state.pausedUntil) await clock.sleep(state.pausedUntil - clock.now());
        if (clock.now() - state.failingSince >= GIVE_UP_MS) return false;
        const page = await total.add(() => attempt(host));
        state.failingSince = page?.status === 200 ? Infinity : Math.min(state.failingSince, clock.now());
        if (page?.status === 200) return true;
        if (page?.headers['retry-after']) state.pausedUntil = clock.now() + 1000 * Number(page.headers['retry-after']);
      }
      return false;
    }

    return Promise.all(input.map(async (host) => report(host, await states[host]!.queue.add(() => fetchPage(host)))));
  };
