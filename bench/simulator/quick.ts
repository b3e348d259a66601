import { meanMs } from './downstream.ts';
import { type Phase, phasesOf, type Scenarios } from './scenarios.ts';

const MOST_CALLS = 15_000;

function callsIn(phase: Phase): number {
  const { seconds, servers, rejectAbove = Infinity, perSecond = Infinity, arrivals = Infinity } = phase;
  return seconds * Math.min((1000 * Math.min(servers, rejectAbove)) / meanMs(phase), perSecond, arrivals);
}

/** The scenarios that are quick to simulate. They are chosen by their number of calls, never by a score. */
export function quick(scenarios: Scenarios): Scenarios {
  return Object.fromEntries(
    Object.entries(scenarios).filter(
      ([, scenario]) => phasesOf(scenario).reduce((sum, phase) => sum + callsIn(phase), 0) <= MOST_CALLS,
    ),
  );
}
