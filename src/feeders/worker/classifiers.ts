import type { Classify } from '../../core/index.ts';

const pairs = new WeakMap<Classify, WeakMap<Classify, Classify>>();

/** Asks one and then the other. Workers that share a lane are compared by their options, so a pair gives one function. */
export function inOrder(first: Classify | undefined, second: Classify | undefined): Classify | undefined {
  if (first === undefined || second === undefined) return first ?? second;
  const known = pairs.get(first) ?? new WeakMap<Classify, Classify>();
  const both = known.get(second) ?? ((result) => first(result) ?? second(result));
  pairs.set(first, known.set(second, both));
  return both;
}
