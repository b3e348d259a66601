// Works through a backlog against a quota that flyball is not told of, in virtual time.
import { createController, createLimiter, type LimiterOptions } from '../../src/index.ts';
import { createRandom } from '../simulator/random.ts';
import { Timeline } from '../simulator/timeline.ts';
import { COUNTERS, HEADERS } from './quotas.ts';

export interface Case {
  readonly counter: keyof typeof COUNTERS;
  readonly headers: keyof typeof HEADERS;
  /** Default 600 in 60,000 ms. */
  readonly limit?: number;
  readonly perMs?: number;
  /** Mean duration of a call. Default 300. */
  readonly ms?: number;
  /** Mean tokens of a call. Left out, the quota counts calls. */
  readonly tokens?: number;
  /** Processes that share the quota. Default 1. */
  readonly instances?: number;
  /** How far the server's clock is ahead. */
  readonly skewMs?: number;
}

export interface Figures {
  /** Of the quota, over the windows after the first, in which a saved-up burst is spent. */
  readonly usedShare: number;
  readonly refusedShare: number;
}

const EPOCH = 1.8e12;
const CALLERS = 1100;
/** The most time for a call to reach the server, so that calls overtake each other. */
const TRAVEL_MS = 20;

export async function trial(each: Case, options: LimiterOptions = {}, seed = 1): Promise<Figures> {
  const { limit = 600, perMs = 60_000, ms = 300, tokens, instances = 1, skewMs = 0 } = each;
  const windows = Math.max(20, Math.ceil(120_000 / perMs));
  const timeline = new Timeline();
  const random = createRandom(seed);
  const counter = COUNTERS[each.counter](limit, perMs);
  const sleep = (forMs: number): Promise<void> => new Promise((resolve) => timeline.after(forMs, resolve));
  const tally = { used: 0, calls: 0, refused: 0 };

  async function call(): Promise<unknown> {
    await sleep(TRAVEL_MS * random.uniform());
    const cost = tokens ? Math.ceil(tokens * random.spread(0.5)) : 1;
    const standing = counter(cost, timeline.now);
    const wall = EPOCH + skewMs + timeline.now;
    const headers = HEADERS[each.headers]({ ...standing, limit, wall, unit: tokens ? 'tokens' : 'requests' });
    tally.calls++;
    if (standing.allowed) tally.used += cost;
    else tally.refused++;
    await sleep(standing.allowed ? ms * random.spread(0.3) : TRAVEL_MS);
    return { status: standing.allowed ? 200 : 429, headers: { ...headers, date: new Date(wall).toUTCString() } };
  }

  // It starts part of the way through a window.
  timeline.now = 0.3 * perMs;
  const clock = { now: () => timeline.now, wall: () => EPOCH + timeline.now, after: timeline.after.bind(timeline) };
  for (let instance = 0; instance < instances; instance++) {
    const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    controller.on('warning', () => {});
    const limiter = createLimiter({ controller, mode: 'enforce', ...options });
    // Calls that still wait when time stops are rejected at exit.
    const next = (): void => void limiter.run(call).then(next, () => {});
    for (let caller = 0; caller < CALLERS; caller++) next();
  }
  await timeline.runUntil(1.9 * perMs, () => false);
  tally.used = 0;
  await timeline.runUntil(timeline.now + windows * perMs, () => false);
  return { usedShare: tally.used / (windows * limit), refusedShare: tally.refused / tally.calls };
}
