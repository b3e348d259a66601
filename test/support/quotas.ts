/** The most that any span of `perMs` holds of `starts`, which are `{ at, amount }` in order of time. */
export function mostInSpan(starts, perMs) {
  let [first, sum, most] = [0, 0, 0];
  for (const { at, amount } of starts) {
    sum += amount;
    while (starts[first].at + perMs <= at + 1e-6) sum -= starts[first++].amount;
    most = Math.max(most, sum);
  }
  return most;
}

export const tokens = (limit, perMs = 1000) => ({ limit, perMs, unit: 'tokens' });
