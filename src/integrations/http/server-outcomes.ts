import type { Classify } from '../../core/index.ts';

/** So many clients in a row that give up, with none answered, show that the server is flooded. */
const DEPARTURES = 8;

/** How a request ended: the status of its answer, or else whether its client waited longer than an answer takes. */
export type Ending = number | 'gave up' | 'left';

/**
 * No status says "slow down", as it would from a downstream: a 429 is meant for one client and a 503 may be about one
 * route, and neither should stop the whole server.
 */
export function classifyEndings(): Classify {
  let departures = 0;
  return (result) => {
    const ending = result.ok ? (result.value as Ending) : 'left';
    if (ending === 'left') return 'ignore';
    // Work that nobody waits for is wasted, however well it ends.
    if (ending === 'gave up') return ++departures >= DEPARTURES ? 'overload' : 'ignore';
    departures = 0;
    return { outcome: ending < 500 ? 'success' : 'failure', unrelatedToLoad: ending >= 400 && ending < 500 };
  };
}
