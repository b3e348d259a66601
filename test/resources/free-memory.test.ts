import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ResidentMemory } from '../../src/capacity/readings/resident.ts';
import { ProcessReader } from '../../src/capacity/readings/sampler.ts';
import { createWorld, dialledLaw, feed } from '../support/world.ts';

const MB = 2 ** 20;

describe.runIf(process.platform === 'linux')('outside a container', () => {
  function read(meminfo, limitBytes) {
    const root = mkdtempSync(join(tmpdir(), 'flyball-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    mkdirSync(join(root, 'proc'));
    writeFileSync(join(root, 'proc/meminfo'), meminfo);
    return new ProcessReader(root).read(false, limitBytes);
  }

  test('the limit is what other programs leave', () => {
    const meminfo = 'MemFree:     1024 kB\nMemAvailable:   102400 kB\n';
    const { memory, memoryLimitBytes } = read(meminfo);
    expect((1 - memory) * memoryLimitBytes).toBeCloseTo(100 * MB, -3);
    expect(read(meminfo, 4000 * MB).memoryLimitBytes).toBe(4000 * MB);
  });

  test("if free memory cannot be read, it is the machine's", () => {
    expect(read('').memoryLimitBytes).toBe(totalmem());
  });
});

describe('where children cannot be told from other programs', () => {
  /** A machine of 16 GB, on which tasks start children of 200 MB. */
  function start(othersMb) {
    const machine = { othersMb, mostOthersMb: 0 };
    const resident = new ResidentMemory();
    const around = {
      container: { memoryBytes: Infinity },
      machineBytes: 16_000 * MB,
      childrenBytes: undefined,
      freeBytes: () => (16_000 - 100 - machine.othersMb) * MB,
    };
    function sampler() {
      const { bytes, limitBytes } = resident.read(() => 100 * MB, Infinity, around);
      return { cpu: 0.1, heap: 0.1, memory: bytes / limitBytes, memoryLimitBytes: limitBytes };
    }
    const { clock, limiter } = createWorld({ sampler });
    const lane = limiter({ mode: 'enforce', concurrency: 4, law: dialledLaw({ limit: 1000 }) });
    async function inChild() {
      await clock.sleep(100);
      machine.mostOthersMb = Math.max(machine.mostOthersMb, (machine.othersMb += 200));
      await clock.sleep(900);
      machine.othersMb -= 200;
    }
    return { clock, lane, machine, inChild };
  }

  test.each([2000, 12_000])('they fit beside %i MB of those, and use the room', async (othersMb) => {
    const { clock, lane, machine, inChild } = start(othersMb);
    feed(lane, 1000, inChild);
    await clock.advance(20_000);
    const used = (machine.mostOthersMb - othersMb) / (16_000 - othersMb);
    expect(used).toBeLessThan(0.95);
    expect(used).toBeGreaterThan(0.7);
  });

  test('a program that starts later costs a lane without children no slots', async () => {
    const { clock, lane, machine } = start(6000);
    feed(lane, 1000, () => clock.sleep(300));
    await clock.advance(5000);
    machine.othersMb += 4000;
    await clock.advance(5000);
    expect(lane.snapshot().inFlight).toBe(1000);
  });
});
