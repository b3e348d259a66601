import { describe, expect, test } from 'vitest';
import { httpError } from '../support/world.ts';
import { poolOf } from '../worker/support.ts';
import { createRig, idOf, range, recordAt } from './support.ts';

const numbered = (length, from = 0) => range(length, from).map((offset) => recordAt(offset));

describe.each(['fixed', 'observe', 'enforce'])('in %s mode', (mode) => {
  test.each([
    ['maxConcurrency', () => ({ concurrency: 25, maxConcurrency: 25 })],
    ["a pool's budget", () => ({ concurrency: 25, pool: poolOf(25) })],
  ])('batches never pass %s, even while draining', async (_, bound) => {
    let [running, most, done] = [0, 0, 0];
    async function batchHandler(records) {
      most = Math.max(most, (running += records.length));
      await rig.clock.sleep(10 + (records[0].offset % 7));
      running -= records.length;
      done += records.length;
    }
    const rig = createRig({ mode, batchSize: 10, batchHandler, drainOnClose: true, ...bound() });
    rig.deliver(numbered(2000));
    await rig.clock.advance(300);
    await Promise.all([rig.engine.close({}), rig.clock.advance(10_000)]);
    expect([most, done]).toEqual([25, 2000]);
  });

  test('batches never pass a quota', async () => {
    const rig = createRig({ mode, batchSize: 10, concurrency: 50, quotas: [{ limit: 25, perMs: 60_000 }] });
    rig.deliver(numbered(100));
    await rig.clock.advance(50_000);
    expect(rig.running().length).toSatisfy((count) => count > 0 && count <= 25);
  });

  function failing(fails, options) {
    const [done, dead] = [[], []];
    async function handler({ offset }) {
      await rig.clock.sleep(10);
      if (fails(offset, rig.clock.now())) throw httpError(503);
      done.push(offset);
    }
    const rig = createRig({ mode, handler, deadLetter: ({ offset }) => dead.push(offset), ...options });
    return { ...rig, done, dead };
  }

  test.each([1, 500])('an outage of 40 s dead-letters none of %i records', async (count) => {
    const rig = failing((_, now) => now < 40_000, { retry: { attempts: 3 } });
    rig.deliver(numbered(count));
    await rig.clock.advance(150_000);
    expect([rig.done.length, rig.dead]).toEqual([count, []]);
  });

  test('a record that fails while others succeed is dead-lettered', async () => {
    const rig = failing((offset) => offset === 0);
    for (const offset of range(120)) {
      rig.deliver(numbered(1, offset));
      await rig.clock.advance(1000);
    }
    expect(rig.dead).toEqual([0]);
  });

  test('a record that fails alone is dead-lettered after the grace', async () => {
    const rig = failing(() => true);
    rig.deliver(numbered(1));
    await rig.clock.advance(600_000);
    expect(rig.dead).toEqual([]);
    await rig.clock.advance(600_000);
    expect(rig.dead).toEqual([0]);
  });
});

describe('a partition that is lost and comes back', () => {
  async function loseAndRegain(before, after) {
    const rig = createRig({ concurrency: 10 }, { commit: () => Promise.reject(new Error('no session')) });
    rig.assign(0, { offset: before });
    rig.deliver(numbered(5, 10));
    for (const offset of [10, 11, 13]) await rig.finish(offset);
    await rig.engine.revoke([idOf(0)], 'lost');
    rig.calls.length = 0;
    rig.assign(0, { offset: after });
    rig.deliver(numbered(5, 10).filter(({ offset }) => offset >= after));
    return rig.running();
  }

  test.each([
    ['keeps what had finished', 10, 10, [12, 14]],
    ['keeps it though nothing was ever committed', -1, -1, [12, 14]],
    ["adds another owner's work", 10, 13, [14]],
    ['forgets it after a reset', 10, 3, range(5, 10)],
    ['forgets it if the commit is gone', 10, -1, range(5, 10)],
  ])('%s', async (_, before, after, running) => {
    expect(await loseAndRegain(before, after)).toEqual(running);
  });
});
