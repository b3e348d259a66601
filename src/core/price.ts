// What a feeder that fetches its work must ask of its lane once it sees the work.
import { amount, atOnce, callback, checkValue, type Rules } from '../support/option-checks.ts';
import type { Lane } from './lane/lane.ts';
import type { Slot } from './lane/slot.ts';
import { checkCost, type Cost } from './quotas/quotas.ts';

export interface PriceOptions<Job> {
  /** What a job will use of the `quotas` that have a `unit`, such as `{ tokens: 1200 }`. */
  cost?: ((job: Job) => Cost) | undefined;
  /** How big a job is, in any unit, so that a run of big ones is not taken for a slow downstream. */
  size?: ((job: Job) => number) | undefined;
}

export const PRICE_RULES: Rules<PriceOptions<never>> = { cost: callback, size: callback };

export interface Price {
  /** Set if the lane counts it. A slot that was reserved before it was known will then not do. */
  readonly cost?: Cost | undefined;
  readonly size?: number | undefined;
  /** For a value that is bad or can never fit. The job fails with this, and its handler never runs. */
  refusal?: { readonly error: unknown };
}

const FREE: Price = {};

/** The same functions, for jobs that wrap what the user is given. */
export const pricing = <Job, Given>(
  { cost, size }: PriceOptions<Given>,
  unwrap: (job: Job) => Given,
): { [Key in 'cost' | 'size']: PriceOptions<Job>[Key] } => ({
  cost: cost && ((job) => cost(unwrap(job))),
  size: size && ((job) => size(unwrap(job))),
});

export const hasQuotas = (lane: Lane): boolean => lane.gates.quotas !== undefined;

/** A slot can be older than a fleet's pause, a smaller share or a lost lease. Each sync wakes the lane. */
export const mayUseSlot = (lane: Lane, now: number): boolean => lane.gates.shared?.mayStart(now) !== false;

export function priceOf<Job>(lane: Lane, options: PriceOptions<Job>, job: Job): Price {
  const costOf = hasQuotas(lane) || lane.mode === 'enforce' ? options.cost : undefined;
  if (costOf === undefined && options.size === undefined) return FREE;
  try {
    const size = options.size && atOnce('size', options.size(job));
    if (options.size) checkValue("The size function's result", size, amount);
    return { size, cost: costOf && checkCost("The cost function's result", atOnce('cost', costOf(job))) };
  } catch (error) {
    return { refusal: { error } };
  }
}

/** `isUrgent` is for work that must not wait for the law's limit. A quota may have been lowered since the job came. */
export function reserveFor(lane: Lane, price: Price, now: number, isUrgent: boolean): Slot | undefined {
  const error = price.cost && lane.gates.quotas?.errorFor(price.cost);
  if (error) price.refusal = { error };
  const cost = price.refusal ? {} : price.cost;
  if (isUrgent) return lane.reserveToDrain(now, cost);
  return lane.reserve(now, cost && { purpose: 'work', cost });
}

/** A cost is charged when its task starts, so tasks that start together must be seen to fit together. */
export function fitTogether(lane: Lane, costs: readonly Cost[], now: number): boolean {
  const cost: Record<string, number> = {};
  for (const [unit, part = 0] of costs.flatMap((one) => Object.entries(one))) cost[unit] = (cost[unit] ?? 0) + part;
  return lane.gates.quotas?.admits({ purpose: 'work', cost }, now) !== false;
}
