import { createController, internalsOf, sampler, stillFeeder } from './built.ts';
import { SimulatedClock } from './clock.ts';

const PAIRS = 200_000;

export interface PairCost {
  readonly meanNs: number;
  readonly p99Ns: number;
}

/** Reserves and releases a slot on each lane in turn. The percentile includes a clock reading. */
export async function reserveAndRelease(queues: number): Promise<PairCost> {
  const controller = createController({ sampler });
  const internals = internalsOf(controller);
  const lanes = Array.from({ length: queues }, () =>
    internals.openLane('queue', { mode: 'enforce' }, stillFeeder(100)),
  );
  function pair(index: number): void {
    const slot = lanes[index % queues]?.reserve();
    if (slot === undefined) throw new Error('A slot was refused.');
    slot.release();
  }

  const startedAt = performance.now();
  for (let index = 0; index < PAIRS; index++) pair(index);
  const meanNs = (1e6 * (performance.now() - startedAt)) / PAIRS;
  const times = new Float64Array(PAIRS);
  for (let index = 0; index < PAIRS; index++) {
    const before = performance.now();
    pair(index);
    times[index] = performance.now() - before;
  }
  await controller.close();
  return { meanNs, p99Ns: 1e6 * (times.sort()[0.99 * PAIRS] ?? Number.NaN) };
}

/** The ms of the controller's work in one 5 s tick, while every queue has a backlog and capacity is short. */
export async function tickMs(queues: number): Promise<number> {
  const clock = new SimulatedClock();
  const controller = createController({ clock, sampler, minCapacity: 2 * queues, maxCapacity: 2 * queues });
  const internals = internalsOf(controller);
  for (let index = 0; index < queues; index++) {
    internals.openLane('queue', { mode: 'enforce' }, stillFeeder(1 + ((index * 37) % 600))).reserve();
  }
  await clock.advance(5000);
  const startedAt = performance.now();
  await clock.advance(10_000);
  const ms = (performance.now() - startedAt) / 2;
  await controller.close();
  return ms;
}
