// Every simulated figure of docs/benchmarks.md.
import { LAWS } from './contenders.ts';
import type { Scenarios } from './scenarios.ts';
import { printScores, printSummary, type Run, runSuite } from './suite.ts';

const SEEDS = [1, 2, 3];
const FIXED_LIMITS = [16, 48, 56, 64, 100];

const best = (runs: Run[]): Run => runs.reduce((a, b) => (b.mean > a.mean ? b : a));

export async function printReport(scenarios: Scenarios): Promise<void> {
  const knee: Run[] = [];
  for (const seed of SEEDS) knee.push(await runSuite('knee', scenarios, { seed }));
  printSummary(knee);

  const others: Run[] = [];
  const laws = [...LAWS.filter((law) => law !== 'knee'), ...FIXED_LIMITS.map((limit) => `fixed-${limit}`)];
  for (const law of laws) others.push(await runSuite(law, scenarios));
  printSummary(others);

  const bestOf = (prefix: string): Run => best(others.filter(({ law }) => law.startsWith(prefix)));
  printScores([knee[0]!, ...['gradient2', 'netflix-', 'fixed-'].map(bestOf)]);
}
