// Seeded mixes of lanes, for real processes and for the simulated one of the tests.
import { seededRandom } from '../../src/support/random.ts';

const MB = 2 ** 20;

export type Place = 'heap' | 'buffer' | 'child';

export interface MixedLane {
  readonly place: Place;
  readonly concurrency: number;
  readonly callers: number;
  readonly startsAtMs: number;
  readonly taskMs: number;
  /** A task holds its bytes for this last part of its length. */
  readonly part: number;
  readonly bytes: number;
  /** One task in `oneIn` holds this instead. */
  readonly tail: { readonly oneIn: number; readonly bytes: number } | undefined;
  /** Each task also leaves this much garbage on the heap. */
  readonly garbageBytes: number;
}

export interface Mix {
  readonly seed: number;
  readonly lanes: readonly MixedLane[];
  readonly lastsMs: number;
  /** All tasks then wait, with what they hold. */
  readonly stall: { readonly atMs: number; readonly ms: number } | undefined;
}

/** The ledger was worked out on `usual` alone. Sizes are such that the first 16 tasks fit, since nothing foresees those. */
export const RANGES = {
  usual: { taskMs: [100, 600], megabytes: [0.2, 4], part: [0.25, 1], oneIn: [20, 80], tailMb: [8, 20], stallMs: 1500 },
  wider: { taskMs: [30, 1500], megabytes: [0.05, 8], part: [0.1, 1], oneIn: [8, 300], tailMb: [6, 32], stallMs: 3000 },
} as const;

export function generateMix(seed: number, rangeName: keyof typeof RANGES): Mix {
  const [random, range] = [seededRandom(seed * 7919), RANGES[rangeName]];
  const between = ([low, high]: readonly [number, number]): number => low * (high / low) ** random();
  const withChildren = random() < 0.2;
  const lanes = Array.from({ length: Math.floor(between([1, 31])) }, (_, index): MixedLane => {
    const place = withChildren && index === 0 ? 'child' : random() < 0.3 ? 'buffer' : 'heap';
    const [isCheap, hasTail] = [index > 0 && random() < 0.25, random() < 0.2];
    const lane = {
      place,
      concurrency: 16,
      callers: Math.round(between([30, 400])),
      startsAtMs: random() < 0.7 ? 0 : 2000 * random(),
      taskMs: between(range.taskMs),
      part: between(range.part),
      bytes: isCheap || hasTail ? 20_000 : between(range.megabytes) * MB,
      tail: hasTail ? { oneIn: between(range.oneIn), bytes: between(range.tailMb) * MB } : undefined,
      garbageBytes: random() < 0.2 ? between([0.05, 1]) * MB : 0,
    } as const;
    if (place !== 'child') return lane;
    return { ...lane, concurrency: 1, taskMs: 800, part: 1, bytes: between([10, 40]) * MB, tail: undefined };
  });
  const stall = random() < 0.6 ? { atMs: between([2500, 4500]), ms: range.stallMs } : undefined;
  return { seed, lanes, lastsMs: 6000, stall };
}

/** What a mix runs in. */
export interface Stage {
  sleep(ms: number): Promise<unknown>;
  /** Holds the bytes until `wait` resolves. */
  hold(place: Place, bytes: number, wait: () => Promise<unknown>): Promise<unknown>;
  open(concurrency: number): { run(task: () => Promise<void>): Promise<void> };
}

/** Resolves after `lastsMs` with the tasks that each lane has finished. Those still waiting then do nothing. */
export async function runMix({ seed, lanes, lastsMs, stall }: Mix, stage: Stage): Promise<number[]> {
  const random = seededRandom(seed);
  const done = lanes.map(() => 0);
  let [isOver, stalled]: [boolean, Promise<unknown> | undefined] = [false, undefined];
  if (stall) void stage.sleep(stall.atMs).then(() => void (stalled = stage.sleep(stall.ms)));

  async function task({ place, taskMs, part, bytes, tail, garbageBytes }: MixedLane, index: number): Promise<void> {
    if (isOver) return;
    const ms = taskMs * (0.5 + random());
    if (garbageBytes > 0) await stage.hold('heap', garbageBytes, () => Promise.resolve());
    await stage.sleep(ms * (1 - part));
    const held = tail && random() * tail.oneIn < 1 ? tail.bytes : bytes;
    await stage.hold(place, held, () => stage.sleep(ms * part).then(() => stalled));
    done[index]!++;
  }

  async function start(lane: MixedLane, index: number): Promise<void> {
    await stage.sleep(lane.startsAtMs);
    const limiter = stage.open(lane.concurrency);
    const call = (): void => void (isOver || limiter.run(() => task(lane, index)).then(call));
    for (let caller = 0; caller < lane.callers; caller++) call();
  }

  lanes.forEach((lane, index) => void start(lane, index));
  await stage.sleep(lastsMs);
  isOver = true;
  return [...done];
}
