// Draws scenarios at random: a bottleneck, then noise, errors, demand, a fleet and a change, each by chance.
// There is no end to them, so a law cannot be fitted to the list; it has to be right about the kinds.
// A scenario's number stands for it in docs and tests, so the order of the draws must never change.
import { meanMs, type Service } from './downstream.ts';
import { createRandom } from './random.ts';
import type { Phase, Scenario, Scenarios } from './scenarios.ts';

const MOST_CALLS_PER_SECOND = 400;

interface Dice {
  readonly chance: (share: number) => boolean;
  /** Uniform on a logarithmic scale, to two digits. */
  readonly between: (low: number, high: number) => number;
  readonly pick: <T>(...choices: T[]) => T;
}

/** A queueing knee, a cap on concurrency or a quota, by the field that gives its size. */
type Kind = 'servers' | 'rejectAbove' | 'perSecond';
type Bottleneck = Partial<Service>;

const twoDigits = (value: number): number => Number(value.toPrecision(2));
const kindOf = ({ perSecond, rejectAbove }: Bottleneck): Kind =>
  perSecond ? 'perSecond' : rejectAbove ? 'rejectAbove' : 'servers';

function createDice(seed: number): Dice {
  const random = createRandom(seed);
  // The first draws of neighbouring seeds are alike.
  for (let i = 0; i < 5; i++) random.uniform();
  return {
    chance: (share) => random.uniform() < share,
    between: (low, high) => twoDigits(low * (high / low) ** random.uniform()),
    pick: (...choices) => choices[Math.floor(random.uniform() * choices.length)]!,
  };
}

function drawCalls({ chance, between, pick }: Dice): Service {
  const calls: Service = { ms: between(10, 10_000), cv: pick(0.1, 0.3, 0.3, 0.8, 1.5), servers: Infinity };
  if (chance(0.2)) calls.slow = [between(0.01, 0.2), between(3, 20)];
  if (chance(0.2)) calls.wander = between(0.1, 0.4);
  if (chance(0.1) && calls.ms < 1000) calls.pause = [between(5000, 30_000), between(100, 500)];
  return calls;
}

const rateAt = (width: number, calls: Service): number => twoDigits(width / (meanMs(calls) / 1000));

/** Every shape of bottleneck that has room for `width` of these calls at once. */
function drawBottlenecks({ chance, between, pick }: Dice, calls: Service, width: number): Bottleneck[] {
  const perSecond = rateAt(width, calls);
  return [
    { servers: width },
    { servers: width },
    { servers: width, softness: between(0.2, 1) },
    { servers: width, thrash: between(0.1, 1) },
    { servers: width, timeoutMs: Math.round(20 * meanMs(calls)) },
    { rejectAbove: width, status: pick(503, 429, undefined) },
    {
      perSecond,
      burst: Math.max(pick(1, 10), 2 / perSecond),
      status: pick(429, 429, 503),
      retryAfter: chance(0.4),
      refusalsCount: chance(0.25),
    },
    { perSecond, window: Math.max(pick(1, 10, 60), Math.ceil(10 / perSecond)), status: 429, retryAfter: chance(0.4) },
  ];
}

/** Two bottlenecks of different kinds. The second is near enough for a probe or a change to reach it. */
function drawMixture(dice: Dice, calls: Service, width: number): [Bottleneck, Bottleneck] {
  const { between, pick } = dice;
  const kinds: Kind[] = ['servers', 'rejectAbove', 'perSecond'];
  const drawOf = (kind: Kind, size: number): Bottleneck =>
    pick(...drawBottlenecks(dice, calls, size).filter((each) => kindOf(each) === kind));
  const tighter = pick(...kinds);
  const looser = pick(...kinds.filter((kind) => kind !== tighter));
  return [drawOf(tighter, width), drawOf(looser, Math.ceil(width * between(1, 2)))];
}

/** The fields of both. A cap beside a quota keeps its own status. */
function combine(bottlenecks: readonly Bottleneck[]): Bottleneck {
  const [cap, quota] = (['rejectAbove', 'perSecond'] as const).map((kind) => bottlenecks.find((each) => each[kind]));
  return Object.assign({}, ...bottlenecks, cap && quota && { status: quota.status, rejectStatus: cap.status });
}

/** Nothing, another size of the bottleneck, another speed, and a rush or an outage. */
function drawChange({ between, pick }: Dice, first: Phase, kind: Kind): Partial<Phase>[] {
  const factor = between(1.5, 3) ** (first.arrivals ? 1 : pick(1, -1));
  const size = first[kind]! * factor;
  const { seconds, errorRate, errorMs, status } = first;
  const outage = [
    { seconds: Math.ceil(seconds / 4), errorRate: 1, errorMs: undefined, status: 503 },
    { seconds, errorRate, errorMs, status },
  ];
  return pick<Partial<Phase>[]>(
    [],
    [],
    [{ [kind]: kind === 'perSecond' ? size : Math.ceil(size) }],
    [{ ms: first.ms / Math.max(factor, 0.5) }],
    first.arrivals ? [{ arrivals: undefined }] : outage,
  );
}

function drawScenario(dice: Dice, mixed: boolean): Scenario {
  const { chance, between, pick } = dice;
  const calls = drawCalls(dice);
  const latencySeconds = meanMs(calls) / 1000;
  const width = Math.ceil(between(3, Math.min(300, MOST_CALLS_PER_SECOND * latencySeconds)));
  const bottlenecks = mixed ? drawMixture(dice, calls, width) : [pick(...drawBottlenecks(dice, calls, width))];
  const service = { ...calls, ...combine(bottlenecks) };
  const seconds = Math.ceil(Math.max(120, 120 * latencySeconds, 12 * (service.window ?? 0)));
  const first: Phase = { ...service, seconds };

  if (chance(0.35)) {
    first.errorRate = between(0.005, 0.15);
    first.status ??= pick(undefined, 500, 503, 504);
    if (chance(0.4)) first.errorMs = Math.round(between(1, 20) * first.ms);
  }
  first.instances = width >= 12 && chance(0.25) ? Math.floor(between(2, Math.min(16, width / 3))) : 1;
  if (width >= 8 && chance(0.2)) first.arrivals = twoDigits(between(0.1, 0.35) * rateAt(width, calls));
  const change = drawChange(dice, first, kindOf(bottlenecks[0]!));

  // Half start from the default, and half from a number that somebody had tuned about right.
  const start = chance(0.5) ? 16 : Math.ceil((between(0.8, 1.5) * width) / first.instances);
  return { start, phases: [first, ...change] };
}

function numbered(from: number, to: number, draw: (number: number) => Scenario): Scenarios {
  return Object.fromEntries(Array.from({ length: to - from + 1 }, (_, i) => [from + i, draw(from + i)]));
}

/** Scenarios with one bottleneck each, named by number. Any range is as good as another. */
export const generated = (from: number, to: number): Scenarios =>
  numbered(from, to, (number) => drawScenario(createDice(number * 7919 + 13), false));

/** The same with two bottlenecks each, such as a queueing knee and a quota. */
export const mixtures = (from: number, to: number): Scenarios =>
  numbered(from, to, (number) => drawScenario(createDice(number * 7919 + 4001), true));
