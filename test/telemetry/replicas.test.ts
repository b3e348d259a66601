// The closed loop: real lanes in simulated processes, scaled as Kubernetes would by the shipped manifests.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { seats } from '../../bench/tune/service.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createController } from '../../src/index.ts';
import { replicaLoad } from '../../src/integrations/telemetry/replica-load.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const SYNC_MS = 15_000;
/** Kubernetes ignores a ratio this near to 1. */
const TOLERANCE = 0.1;
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const windowsOf = (file) =>
  readFileSync(new URL(`../../monitoring/${file}`, import.meta.url), 'utf8')
    .match(/(?<=stabilizationWindowSeconds: )\d+/g)
    .map((seconds) => (1000 * seconds) / SYNC_MS);

/** Each job takes `cpuMs` of its replica's one core, and then a second in one of the downstream's seats. */
function fleet({ replicas, cpuMs, downstreamSeats }) {
  const clock = new VirtualClock();
  const downstream = seats(downstreamSeats, () => clock.sleep(1000));
  const state = { backlog: 0, pods: [] };
  const wishes = [replicas];

  function startPod() {
    const cpu = { freeAt: 0, spentMs: 0, readMs: 0, readAt: clock.now(), use: 0 };
    function sampler() {
      const [now, busyMs] = [clock.now(), cpu.spentMs - Math.max(0, cpu.freeAt - clock.now())];
      if (now - cpu.readAt >= 1000)
        Object.assign(cpu, { use: (busyMs - cpu.readMs) / (now - cpu.readAt), readMs: busyMs, readAt: now });
      return { cpu: cpu.use, heap: 0.1 };
    }
    const controller = createController({ clock, sampler });
    controller.on('warning', () => {});
    async function poll({ count }) {
      const taken = Math.min(count, Math.floor(state.backlog));
      state.backlog -= taken;
      return Array.from({ length: taken }, () => ({}));
    }
    async function handler() {
      cpu.spentMs += cpuMs;
      await clock.sleep((cpu.freeAt = Math.max(cpu.freeAt, clock.now()) + cpuMs) - clock.now());
      await downstream();
    }
    const worker = createWorker({
      controller,
      mode: 'enforce',
      concurrency: 4,
      source: { poll, report: async () => {} },
      handler,
    });
    state.pods.push({ controller, worker, loads: [] });
  }

  function sync() {
    const { pods } = state;
    for (const { controller, loads } of pods) loads.push(replicaLoad(controller.snapshot()));
    const ratio = mean(pods.map(({ loads }) => mean(loads.slice(-60_000 / SYNC_MS))));
    wishes.push(
      Math.abs(ratio - 1) <= TOLERANCE ? pods.length : Math.min(20, Math.max(1, Math.ceil(ratio * pods.length))),
    );
    const [up, down] = windowsOf('keda.yml');
    const wanted = Math.min(Math.max(pods.length, Math.min(...wishes.slice(-up))), Math.max(...wishes.slice(-down)));
    while (pods.length < wanted) startPod();
    while (pods.length > wanted) void pods.pop().controller.close();
  }

  /** Returns the number of replicas after each of the autoscaler's turns. */
  async function run(minutes, jobsPerSecond) {
    const counts = [];
    for (let ms = 250; ms <= minutes * 60_000; ms += 250) {
      state.backlog += jobsPerSecond / 4;
      await clock.advance(250);
      if (ms % SYNC_MS > 0) continue;
      sync();
      counts.push(state.pods.length);
    }
    return counts;
  }

  while (state.pods.length < replicas) startPod();
  return { state, run };
}

test('both manifests scale alike', () => {
  expect(windowsOf('hpa.yml')).toEqual(windowsOf('keda.yml'));
});

test('a fleet that is short of CPU grows until it keeps up, and comes down when idle', async () => {
  // The work takes four cores.
  const { state, run } = fleet({ replicas: 1, cpuMs: 400, downstreamSeats: 1000 });
  const counts = await run(30, 10);
  expect(state.backlog, counts.join(' ')).toBeLessThan(20);
  expect(counts.at(-1), counts.join(' ')).toBeGreaterThanOrEqual(5);
  expect(counts.at(-1), counts.join(' ')).toBeLessThanOrEqual(8);
  expect((await run(8, 0)).at(-1)).toBe(1);
});

test('a fleet holds while its downstream bounds it, however the backlog grows', async () => {
  const { state, run } = fleet({ replicas: 3, cpuMs: 10, downstreamSeats: 10 });
  expect(new Set(await run(15, 20))).toEqual(new Set([3]));
  expect(state.backlog).toBeGreaterThan(5000);
});
