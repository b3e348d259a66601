// Draws a whole job by its number: a service, a list of tasks that must all succeed, and a way of calling.
import { createHash } from 'node:crypto';
import { seededRandom } from '../../src/support/random.ts';
import { createRandom } from '../simulator/random.ts';
import { SERVICES } from './services.ts';

const KINDS = Object.keys(SERVICES);
const ORDERS = ['shuffled', 'shuffled', 'shuffled', 'rising', 'falling', 'clustered'] as const;
const CALLERS = ['batch', 'batch', 'batch', 'pages', 'fleet'] as const;
const MOST_TASKS = 4000;
const CLUSTERS = 12;

export interface Job {
  readonly number: number;
  readonly kind: string;
  readonly width: number;
  readonly ms: number;
  readonly order: (typeof ORDERS)[number];
  readonly caller: (typeof CALLERS)[number];
  /** How long each task takes when the service has room. */
  readonly tasks: readonly number[];
  /** Each has its part of the tasks, and a clock that is minutes from the others'. */
  readonly instances: number;
  /** The caller waits for so many tasks before it submits more. */
  readonly page: number;
  readonly start: 'default' | 'best';
}

export function drawJob(number: number, length = 1): Job {
  // Hashed, since the draws for neighbouring numbers would move in step, and tie each kind to one caller.
  const uniform = seededRandom(createHash('sha1').update(String(number)).digest().readUInt32BE());
  const random = createRandom(number);
  const between = (low: number, high: number): number => Math.round(low * (high / low) ** uniform());
  const oneOf = <T>(choices: readonly T[]): T => choices[Math.floor(uniform() * choices.length)]!;

  const [width, ms, variation] = [between(4, 80), between(20, 3000), oneOf([0.1, 0.4, 0.8, 1.4])];
  const count = length * Math.min(MOST_TASKS, width * between(80, 500));
  const [order, caller] = [oneOf(ORDERS), oneOf(CALLERS)];
  const tasks = Array.from({ length: count }, () => ms * random.spread(order === 'clustered' ? 0.25 : variation));
  if (order === 'rising' || order === 'falling') tasks.sort((a, b) => (order === 'rising' ? a - b : b - a));
  const factors = Array.from({ length: CLUSTERS }, () => (order === 'clustered' ? random.spread(variation) : 1));
  return {
    number,
    kind: KINDS[number % KINDS.length]!,
    width,
    ms,
    order,
    caller,
    tasks: tasks.map((task, i) => task * factors[Math.floor((CLUSTERS * i) / count)]!),
    instances: caller === 'fleet' ? between(2, Math.max(2, width / 6)) : 1,
    page: caller === 'pages' ? width * between(3, 12) : count,
    start: oneOf(['default', 'best'] as const),
  };
}

export const drawJobs = (from: number, to: number, length = 1): Job[] =>
  Array.from({ length: to - from + 1 }, (_, i) => drawJob(from + i, length));
