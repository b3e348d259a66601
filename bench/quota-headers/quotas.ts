// The ways in which servers count a quota, and the headers in which they report it.

export interface Standing {
  readonly allowed: boolean;
  readonly remaining: number;
  readonly resetInMs: number;
}

/** Counts a call of the given cost, if it fits. */
type Counter = (cost: number, now: number) => Standing;

function windows(limit: number, endFor: (now: number) => number): Counter {
  let [used, endsAt] = [0, -Infinity];
  return (cost, now) => {
    if (now >= endsAt) [used, endsAt] = [0, endFor(now)];
    const allowed = used + cost <= limit;
    if (allowed) used += cost;
    return { allowed, remaining: limit - used, resetInMs: endsAt - now };
  };
}

/** `resetBy` is the call, oldest (0) or newest (-1), whose leaving the window is given as the reset. */
function log(limit: number, perMs: number, resetBy: 0 | -1): Counter {
  const calls: { at: number; cost: number }[] = [];
  let used = 0;
  return (cost, now) => {
    while (calls[0] && calls[0].at + perMs <= now) used -= calls.shift()!.cost;
    const allowed = used + cost <= limit;
    if (allowed) used += calls[calls.push({ at: now, cost }) - 1]!.cost;
    return { allowed, remaining: limit - used, resetInMs: (calls.at(resetBy)?.at ?? now) + perMs - now };
  };
}

export const COUNTERS = {
  /** Windows by the clock. */
  window: (limit, perMs) => windows(limit, (now) => perMs * (Math.floor(now / perMs) + 1)),
  /** A window opens with its first call. */
  'own window': (limit, perMs) => windows(limit, (now) => now + perMs),
  sliding: (limit, perMs) => log(limit, perMs, 0),
  'sliding, reset when empty': (limit, perMs) => log(limit, perMs, -1),
  bucket(limit, perMs) {
    let [level, at] = [limit, -Infinity];
    return (cost, now) => {
      [level, at] = [Math.min(limit, level + ((now - at) * limit) / perMs), now];
      const allowed = level >= cost;
      if (allowed) level -= cost;
      return { allowed, remaining: Math.floor(level), resetInMs: ((limit - level) * perMs) / limit };
    };
  },
} satisfies Record<string, (limit: number, perMs: number) => Counter>;

interface Report extends Standing {
  readonly limit: number;
  readonly unit: string;
  /** The server's epoch time. */
  readonly wall: number;
}

const parts = (pattern: string, { limit, remaining }: Report, reset: number | string): Record<string, string> => ({
  [pattern.replace('*', 'limit')]: String(limit),
  [pattern.replace('*', 'remaining')]: String(remaining),
  [pattern.replace('*', 'reset')]: String(reset),
});
const seconds = (ms: number): number => Math.ceil(ms / 1000);

export const HEADERS = {
  seconds: (report) => parts('ratelimit-*', report, seconds(report.resetInMs)),
  'seconds, rounded down': (report) => parts('ratelimit-*', report, Math.floor(report.resetInMs / 1000)),
  'no limit': ({ remaining, resetInMs }) => ({ ratelimit: `"all";r=${remaining};t=${seconds(resetInMs)}` }),
  epoch: (report) => parts('x-ratelimit-*', report, seconds(report.wall + report.resetInMs)),
  OpenAI: (report) => parts(`x-ratelimit-*-${report.unit}`, report, `${Math.ceil(report.resetInMs)}ms`),
  Anthropic(report) {
    const reset = new Date(1000 * seconds(report.wall + report.resetInMs)).toISOString();
    return parts(`anthropic-ratelimit-${report.unit}-*`, report, reset);
  },
  'reset on refusals': ({ allowed, resetInMs }) => (allowed ? {} : { 'x-ratelimit-reset': String(seconds(resetInMs)) }),
  none: () => ({}),
} satisfies Record<string, (report: Report) => object>;
