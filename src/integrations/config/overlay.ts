import type { LaneOptions } from '../../core/index.ts';
import type { LaneSection } from './keys.ts';
import { parseQuotas } from './quota-text.ts';

/** A file cannot hold a reading's function, so it keeps those from code. */
function withP99(ceilings: LaneOptions['keepUnder'] = [], max: number): LaneOptions['keepUnder'] {
  const others = ceilings.filter((ceiling) => Object(ceiling).latencyPercentile !== 99);
  return [...others, { latencyPercentile: 99, max }];
}

/** Lays one section over options. Its numbers win, and those beneath move as far as they must to agree. */
function lay(beneath: LaneOptions, section: LaneSection, enforcing: boolean): LaneOptions {
  const { minConcurrentTasks: min, maxConcurrentTasks: max } = section;
  // Raising a ceiling must not make the lane jump to it.
  const start = enforcing && max ? Math.min(max, Math.max(beneath.concurrency ?? max, min ?? 1)) : max;
  const { concurrency = start } = section;
  const atLeast = (value: number | undefined, floor = 0): number | undefined => value && Math.max(value, floor);
  return {
    ...beneath,
    mode: section.mode ?? beneath.mode,
    rate: section.rate ?? beneath.rate,
    quotas: section.quotas ? parseQuotas(section.quotas) : beneath.quotas,
    keepUnder: section.keepP99UnderMs ? withP99(beneath.keepUnder, section.keepP99UnderMs) : beneath.keepUnder,
    timeoutMs: section.timeoutMs ?? beneath.timeoutMs,
    law: section.law ?? beneath.law,
    concurrency: concurrency ?? atLeast(beneath.concurrency, min),
    maxConcurrency: max ?? atLeast(beneath.maxConcurrency, concurrency ?? min),
    minConcurrency: min ?? (beneath.minConcurrency && Math.min(beneath.minConcurrency, concurrency ?? Infinity)),
  };
}

/** A lane's options from code, under `[worker]`, under the lane's own section. */
export function overlay(fromCode: LaneOptions, worker: LaneSection, own: LaneSection = {}): LaneOptions {
  const enforcing = (own.mode ?? worker.mode ?? fromCode.mode) === 'enforce';
  const options = lay(lay(fromCode, worker, enforcing), own, enforcing);
  const adapts = options.mode === 'observe' || options.mode === 'enforce';
  const capped = (own.maxConcurrentTasks ?? worker.maxConcurrentTasks) !== undefined;
  // A fixed lane honours max_concurrent_tasks by its concurrency, and would warn of a ceiling that it does not use.
  return capped && !adapts ? { ...options, maxConcurrency: undefined } : options;
}
