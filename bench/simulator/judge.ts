// Scores a limiter on a set of scenarios, and finds those where switching it on does harm.
import type { LawFactory } from '../../src/index.ts';
import { flyball, unchanged } from './contenders.ts';
import type { Scenario, Scenarios } from './scenarios.ts';
import { type Contender, type Result, type Trace, trial } from './trial.ts';

/** Switching on has harmed a user who gets less than this share of what the starting number gave. */
const HARM = 0.85;

export interface JudgeOptions {
  /** Default 1. */
  readonly seed?: number;
  /** Also runs the starting number unchanged, and compares. */
  readonly harm?: boolean;
  readonly trace?: Trace | undefined;
}

export interface Judged extends Result {
  /** The score of the starting number, with the `harm` option and a score low enough for harm. */
  readonly unchanged: number | undefined;
  readonly harmed: boolean;
}

export interface Judgement {
  readonly seed: number;
  readonly results: ReadonlyMap<string, Judged>;
  readonly mean: number;
  /** The fifth percentile. */
  readonly low: number;
  readonly lowest: number;
  readonly lowestOn: string;
  /** The names of the harmed scenarios, with the `harm` option. */
  readonly harmed: readonly string[] | undefined;
}

/** By scenario and seed. Every law that is compared on a scenario needs the same figure. */
const unchangedScores = new WeakMap<Scenario, Map<number, number>>();

async function unchangedScore(scenario: Scenario, seed: number): Promise<number> {
  const bySeed = unchangedScores.get(scenario) ?? new Map<number, number>();
  const score = bySeed.get(seed) ?? (await trial(unchanged, scenario, seed)).score;
  unchangedScores.set(scenario, bySeed.set(seed, score));
  return score;
}

export async function judge(
  contender: Contender,
  scenarios: Scenarios,
  { seed = 1, harm = false, trace }: JudgeOptions = {},
): Promise<Judgement> {
  const results = new Map<string, Judged>();
  for (const [name, scenario] of Object.entries(scenarios)) {
    const result = await trial(contender, scenario, seed, trace);
    // No score is above 1, so a high one cannot be harmed. That saves simulating floods of refusals.
    const before = harm && result.score < HARM ? await unchangedScore(scenario, seed) : undefined;
    results.set(name, { ...result, unchanged: before, harmed: result.score < HARM * (before ?? 0) });
  }
  const ranked = [...results].map(([name, result]) => ({ name, ...result })).sort((a, b) => a.score - b.score);
  return {
    seed,
    results,
    mean: ranked.reduce((sum, { score }) => sum + score, 0) / ranked.length,
    low: ranked[Math.floor(ranked.length / 20)]!.score,
    lowest: ranked[0]!.score,
    lowestOn: ranked[0]!.name,
    harmed: harm ? ranked.filter(({ harmed }) => harmed).map(({ name }) => name) : undefined,
  };
}

/** Scores a law in `enforce` mode, as in `scoreLaw(knee, generated(1, 200), { harm: true })`. */
export function scoreLaw(law: LawFactory, scenarios: Scenarios, options?: JudgeOptions): Promise<Judgement> {
  return judge(flyball(law), scenarios, options);
}
