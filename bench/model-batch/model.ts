import { setTimeout as sleep } from 'node:timers/promises';

/** A minute's quota, with the minute made short. */
export const QUOTA = { requests: 150, tokens: 100_000, perMs: 3000 };

export interface Job {
  /** The prompt and the longest answer allowed. */
  readonly mostTokens: number;
  readonly tokens: number;
  readonly ms: number;
}

export interface Answer {
  readonly status: number;
  readonly headers: Record<string, string>;
}

/** Counts one unit. A call is charged its most at the start, and gets back the rest at the end. */
interface Meter {
  waitMs(amount: number): number;
  charge(amount: number): (back: number) => void;
}

function bucket(limit: number): Meter {
  let [level, at] = [limit, performance.now()];
  const add = (amount: number): void => {
    const now = performance.now();
    [level, at] = [Math.min(limit, level + ((now - at) * limit) / QUOTA.perMs + amount), now];
  };
  return {
    waitMs: (amount) => (add(0), Math.max(0, ((amount - level) * QUOTA.perMs) / limit)),
    charge: (amount) => (add(-amount), add),
  };
}

function slidingWindow(limit: number): Meter {
  let uses: { until: number; amount: number }[] = [];
  return {
    waitMs(amount) {
      const now = performance.now();
      uses = uses.filter(({ until }) => until > now);
      let excess = uses.reduce((sum, use) => sum + use.amount, amount - limit);
      return excess <= 0 ? 0 : uses.find((use) => (excess -= use.amount) <= 0)!.until - now;
    },
    charge(amount) {
      const use = { until: performance.now() + QUOTA.perMs, amount };
      uses.push(use);
      return (back) => void (use.amount -= back);
    },
  };
}

export const METERS = { 'a bucket': bucket, 'a sliding window': slidingWindow };

export function createModel(meter: (limit: number) => Meter): (job: Job) => Promise<Answer> {
  const [requests, tokens] = [meter(QUOTA.requests), meter(QUOTA.tokens)];
  return async (job): Promise<Answer> => {
    const waitMs = Math.max(requests.waitMs(1), tokens.waitMs(job.mostTokens));
    if (waitMs > 0) return sleep(5, { status: 429, headers: { 'retry-after-ms': String(Math.ceil(waitMs)) } });
    requests.charge(1);
    const giveBack = tokens.charge(job.mostTokens);
    await sleep(job.ms);
    giveBack(job.mostTokens - job.tokens);
    return { status: 200, headers: {} };
  };
}
