import { describe, expect, test } from 'vitest';
import { dialledLaw, never, stillLaw } from '../support/world.ts';
import { createRig, idOf, range, recordAt } from './support.ts';

const sleeping = (ms, options) => {
  const rig = createRig({ handler: () => rig.clock.sleep(ms), ...options });
  return rig;
};
const held = (rig, partition = 0) => rig.engine.partitions.get(`t[${partition}]`);
const finished = (rig) => rig.snapshot().outcomes.success;

describe('the buffer', () => {
  test('is bounded in records', async () => {
    const rig = createRig({ maxBufferedRecords: 250 });
    rig.stream(() => 'hot');
    await rig.clock.advance(1000);
    expect([held(rig).records, rig.paused.has(0)]).toEqual([300, true]);
  });

  test('is bounded in bytes', async () => {
    const rig = createRig({ maxBufferedBytes: 10_000, ordering: 'none' });
    rig.stream(() => null, { size: 1, value: Buffer.alloc(1000) });
    await rig.clock.advance(1000);
    expect([held(rig).bytes, rig.codes()]).toEqual([10_000, ['FLYBALL_BUFFER_FULL']]);
  });

  test('is sized by the load factor, which dispatch ignores', async () => {
    const rig = createRig({ concurrency: 4, loadFactor: 10 });
    rig.stream((n) => n, { size: 1 });
    await rig.clock.advance(1000);
    expect([rig.running().length, held(rig).backlog.size]).toEqual([4, 40]);
  });

  test('grows when it runs dry between fetches', async () => {
    const rig = sleeping(1, { concurrency: 1 });
    // Like a real client, it takes a while to start again after a pause.
    let [offset, wait] = [0, 0];
    const fetch = () => {
      wait = rig.paused.has(0) ? 20 : wait - 1;
      if (wait <= 0) rig.deliver(range(50, (offset += 50) - 50).map((n) => recordAt(n)));
      rig.clock.after(10, fetch);
    };
    fetch();
    await rig.clock.advance(3000);
    const before = finished(rig);
    await rig.clock.advance(3000);
    expect(finished(rig) - before).toBeGreaterThan(2990);
  });

  test('lets healthy keys pass a poison record, until the metadata is full; then fetching stops too', async () => {
    const handler = ({ key }) => (String(key) === '0' ? Promise.reject(new Error('poison')) : undefined);
    const rig = createRig({ handler, maxMetadataBytes: 1000 });
    rig.stream((n) => n % 100, { everyMs: 20 });
    await rig.clock.advance(35_000);
    expect(finished(rig)).toBeGreaterThan(10_000);
    expect([rig.paused.has(0), held(rig).records < 1500]).toEqual([true, true]);
    expect(rig.commits.every(({ offset, metadata }) => offset === 0 && metadata.length <= 1000)).toBe(true);
    expect(rig.codes()).toContain('FLYBALL_PARTITION_BLOCKED');
  });

  test('keeps room for other partitions beside one that is stuck', async () => {
    const rig = createRig({
      maxBufferedRecords: 200,
      handler: ({ partition }) => (partition === 0 ? never() : undefined),
    });
    rig.stream(() => 'hot');
    await rig.clock.advance(100);
    rig.assign(1);
    rig.stream((n) => n, { partition: 1 });
    await rig.clock.advance(100);
    expect([finished(rig), [...rig.paused]]).toEqual([2100, [0]]);
  });

  test('takes nothing in a memory pause', async () => {
    const rig = sleeping(10, { mode: 'enforce', law: stillLaw });
    rig.stream((n) => n, { size: 1 });
    rig.reading.heap = 0.99;
    await rig.clock.advance(500);
    expect([rig.snapshot().limit, rig.paused.has(0)]).toEqual([0, true]);
    rig.reading.heap = 0.1;
    await rig.clock.advance(2000);
    expect([rig.paused.has(0), finished(rig) > 100]).toEqual([false, true]);
  });
});

describe.each(['knee', 'gradient2'])('%s', (law) => {
  test('widens a partition in enforce mode', async () => {
    const rig = sleeping(100, { mode: 'enforce', law, maxConcurrency: 64 });
    rig.stream((n) => n % 1000);
    await rig.clock.advance(20_000);
    expect(Math.max(...rig.decisions.map(({ to }) => to))).toBe(64);
  });

  test('only advises in observe mode', async () => {
    const rig = sleeping(100, { mode: 'observe', law });
    rig.stream((n) => n % 1000);
    await rig.clock.advance(10_000);
    expect(rig.snapshot()).toMatchObject({ limit: 16, inFlight: 16 });
    expect(new Set(rig.decisions.map(({ applied }) => applied))).toEqual(new Set([false]));
  });

  test.each([3, 15])('neither grows nor shrinks when %d keys are the constraint', async (keys) => {
    const rig = sleeping(100, { mode: 'enforce', law, maxBufferedRecords: 2000 });
    rig.stream((n) => n % keys, { everyMs: 50 });
    await rig.clock.advance(40_000);
    expect(rig.snapshot()).toMatchObject({ boundBy: 'ordering', limit: 16, inFlight: keys });
    expect(rig.decisions.filter(({ from, to }) => from !== to)).toEqual([]);
  });
});

test('a contracted limit reads on past long runs of one key, and so is seen to be the constraint', async () => {
  const heldBy = new Set();
  const law = () => ({ record: (sample) => void heldBy.add(sample.heldBy) });
  const rig = sleeping(20, { mode: 'enforce', law, concurrency: 2, loadFactor: 2 });
  rig.stream((n) => Math.floor(n / 200), { size: 500, everyMs: 1 });
  await rig.clock.advance(10_000);
  expect([[...heldBy], rig.snapshot().inFlight]).toEqual([['limit'], 2]);
});

test('what was learned is forgotten only when the settled partitions change', async () => {
  const rig = sleeping(10, { mode: 'enforce', law: dialledLaw({ limit: 5 }) });
  const limitOnceSettled = () => rig.clock.advance(5000).then(() => rig.snapshot().limit);
  rig.deliver([recordAt(0)]);
  expect(await limitOnceSettled()).toBe(5);

  rig.engine.assign([]);
  await rig.engine.revoke([idOf(0)], 'orderly');
  expect(await limitOnceSettled()).toBe(5);
  rig.assign(1);
  rig.assign(0);
  await rig.engine.revoke([idOf(1)], 'orderly');
  expect(await limitOnceSettled()).toBe(5);

  rig.assign(1);
  expect(await limitOnceSettled()).toBe(16);
});

test.each([
  ['before the first tick', 0],
  ['later', 2000],
])('a contracted target does not stretch a drain that begins %s', async (_, afterMs) => {
  const rig = sleeping(100, { mode: 'enforce', law: stillLaw, concurrency: 1, drainOnClose: true });
  rig.deliver(range(60).map((offset) => recordAt(offset)));
  await rig.clock.advance(afterMs);
  const [report] = await Promise.all([rig.engine.close({ timeoutMs: 1000 }), rig.clock.advance(1000)]);
  expect([report, rig.commits.at(-1).offset]).toEqual([{ running: 0, waiting: 0 }, 60]);
});
