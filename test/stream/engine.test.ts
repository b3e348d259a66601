import { describe, expect, test } from 'vitest';
import { decodeMetadata, encodeMetadata } from '../../src/feeders/stream/metadata.ts';
import { settle } from '../support/virtual-clock.ts';
import { httpError, never } from '../support/world.ts';
import { createRig, idOf, keyed, range, recordAt } from './support.ts';

const numbered = (count, from = 0) => range(count, from).map((offset) => recordAt(offset));

describe('ordering', () => {
  test.each([
    ['key', [0, 2, 4], [2, 4, 1]],
    ['partition', [0], [1]],
    ['none', [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5]],
  ])('by %s', async (ordering, first, second) => {
    const rig = createRig({ ordering });
    rig.deliver(keyed(['a', 'a', 'b', 'b', null, null]));
    expect(rig.running()).toEqual(first);
    await rig.finish(0);
    expect(rig.running()).toEqual(second);
  });

  test('keys are compared as bytes, within a partition', () => {
    const rig = createRig();
    rig.assign(1);
    rig.deliver([0xfe, 0xff].map((byte, offset) => ({ ...recordAt(offset), key: Buffer.from([byte]) })));
    rig.deliver([{ ...recordAt(7, 0, 1), key: Buffer.from([0xff]) }]);
    expect(rig.running()).toEqual([0, 1, 7]);
  });

  test('a key is looked at once, however many wait behind a hot one', async () => {
    const rig = createRig({ handler: ({ offset }) => (offset === 0 ? never() : undefined), maxMetadataBytes: 32_000 });
    let looks = 0;
    const watched = (record) => ({ ...record, key: { length: 1, toString: () => (looks++, String(record.key)) } });
    rig.deliver(range(10_000).map((offset) => watched(recordAt(offset, offset < 5000 ? 'hot' : offset))));
    await settle();
    expect([rig.snapshot().outcomes.success, looks]).toEqual([5000, 10_000]);
  });

  test('partitions take turns', async () => {
    const rig = createRig({ concurrency: 1, handler: ({ partition }) => void seen.push(partition) });
    const seen = [];
    rig.assign(1);
    for (const partition of [0, 1]) rig.deliver(range(50).map((offset) => recordAt(offset, offset, partition)));
    await settle();
    expect(seen.slice(0, 20).filter(Boolean).length).toBeGreaterThanOrEqual(8);
  });
});

describe('commits', () => {
  test('stop at the first unfinished record, and name those finished beyond it', async () => {
    const rig = createRig();
    rig.deliver(numbered(5));
    for (const offset of [0, 2, 3]) await rig.finish(offset);
    const commit = await rig.committed();
    expect([commit.offset, decodeMetadata(commit).finished]).toEqual([1, [[2, 4]]]);
    await rig.committed();
    expect(rig.commits).toHaveLength(1);
  });

  test('pass gaps and trailing markers, but not records that wait', async () => {
    const rig = createRig({ concurrency: 1 });
    rig.deliver(
      [10, 500, 900].map((offset) => recordAt(offset)),
      903,
    );
    await rig.finish(10);
    expect((await rig.committed()).offset).toBe(500);
    for (const offset of [500, 900]) await rig.finish(offset);
    expect(await rig.committed()).toMatchObject({ offset: 903, metadata: '' });
  });

  test('do not creep on a quiet partition, however often it changes hands', async () => {
    const rig = createRig();
    const stored = { offset: 5, metadata: encodeMetadata(idOf(0), { offset: 5, finished: [[6, 9]] }, 4096) };
    for (let round = 0; round < 3; round++) {
      rig.assign(0, stored);
      await rig.committed();
      await rig.engine.revoke([idOf(0)], 'orderly');
    }
    expect(rig.commits).toEqual([]);
  });

  test('move on when an unfinished record was compacted away', async () => {
    const rig = createRig();
    rig.assign(0, { offset: 5, metadata: encodeMetadata(idOf(0), { offset: 5, finished: [[6, 9]] }, 4096) });
    rig.deliver(numbered(3, 7));
    expect(rig.running()).toEqual([9]);
    expect(await rig.committed()).toMatchObject({ offset: 9, metadata: '' });
  });

  test('foreign metadata gives a warning and a replay', () => {
    const rig = createRig();
    rig.assign(0, { offset: 5, metadata: 'bAAJAA==' });
    rig.deliver(numbered(3, 5));
    expect([rig.running(), rig.codes()]).toEqual([[5, 6, 7], ['FLYBALL_BAD_METADATA']]);
  });

  test('follow a log that goes backward, and forget what had finished there', async () => {
    const rig = createRig();
    rig.assign(0, { offset: 5, metadata: encodeMetadata(idOf(0), { offset: 5, finished: [[6, 9]] }, 4096) });
    rig.deliver([recordAt(5)]);
    rig.deliver(numbered(5, 3));
    expect(await rig.committed()).toMatchObject({ offset: 3, metadata: '' });
    await rig.finish(5);
    expect([rig.running(), rig.codes()]).toEqual([[3, 4, 5, 6, 7], ['FLYBALL_LOG_REWOUND']]);
  });

  test.each([
    ['a record', (rig) => rig.deliver([recordAt(2 ** 53)])],
    ['a commit', (rig) => rig.assign(0, { offset: 2 ** 53 })],
  ])('%s past 2^53 ends the consumer', async (_, reach) => {
    const rig = createRig();
    reach(rig);
    await expect(rig.engine.closed).rejects.toMatchObject({ code: 'FLYBALL_UNSAFE_OFFSET' });
    expect([rig.calls, rig.commits]).toEqual([[], []]);
  });

  test('go on after one that is never answered', async () => {
    let tries = 0;
    const rig = createRig({}, { commit: () => (++tries === 1 ? never() : Promise.resolve()) });
    rig.deliver(numbered(1));
    await rig.clock.advance(20_000);
    expect([tries, rig.codes()]).toEqual([2, ['FLYBALL_COMMIT_FAILED']]);
  });

  test('that keep failing are reported and tried again', async () => {
    let tries = 0;
    const rig = createRig(
      {},
      { commit: () => Promise.reject(new Error(`Offset metadata string too large ${++tries}`)) },
    );
    rig.deliver(numbered(1));
    await rig.clock.advance(4000);
    expect([tries, rig.codes()]).toEqual([4, ['FLYBALL_COMMIT_FAILED']]);
    expect(rig.warnings[0].message).toContain('offset.metadata.max.bytes');
  });
});

describe('retries', () => {
  test('hold their key but no slot, and back off', async () => {
    const rig = createRig({ concurrency: 1 });
    rig.deliver(keyed('aab'));
    await rig.fail(0);
    await rig.finish(2);
    for (const longestMs of [100, 200, 400]) {
      await rig.clock.advance(longestMs / 2 - 1 - (longestMs > 100 ? longestMs / 4 : 0));
      expect([rig.running(), rig.engine.lane.held]).toEqual([[], 0]);
      await rig.clock.advance(longestMs);
      await rig.fail(0);
    }
    expect(rig.codes()).toEqual(['FLYBALL_RECORD_FAILED']);
  });

  test('follow a returned 503 too', async () => {
    const rig = createRig();
    rig.deliver(numbered(1));
    await rig.finish(0, new Response(null, { status: 503 }));
    expect([(await rig.committed()).offset, rig.running()]).toEqual([0, [0]]);
  });

  test.for([
    ['overload', {}, []],
    [{ outcome: 'overload', retry: true }, {}, [0]],
    [{ outcome: 'overload', retry: false }, { status: 503 }, [0]],
    ['failure', {}, [0]],
  ])('after classify says %j of a returned %j, run %j', async ([verdict, value, again]) => {
    const rig = createRig({ classify: () => verdict });
    rig.deliver(numbered(1));
    await rig.finish(0, value);
    expect([(await rig.committed()).offset, rig.running()]).toEqual([1 - again.length, again]);
  });

  test('wait for Retry-After, and are not used up by it', async () => {
    const rig = createRig({ retry: { attempts: 1 }, deadLetter() {} });
    rig.deliver(numbered(1));
    await rig.fail(0, httpError(429, { 'retry-after': '2' }));
    await rig.clock.advance(2000);
    expect(rig.running()).toEqual([]);
    await rig.clock.advance(100);
    expect(rig.running()).toEqual([0]);
  });

  test('hold back other keys through a Retry-After, in fixed mode too', async () => {
    const rig = createRig({ concurrency: 1 });
    rig.deliver(keyed('ab'));
    await rig.fail(0, httpError(429, { 'retry-after': '2' }));
    await rig.clock.advance(1999);
    expect(rig.running()).toEqual([]);
    await rig.clock.advance(1);
    expect(rig.running()).toEqual([1]);
  });

  test('after a timeout wait until the handler has really ended', async () => {
    const rig = createRig({ timeoutMs: 50 });
    rig.deliver(keyed('aa'));
    await rig.clock.advance(5000);
    expect([rig.calls.length, rig.calls[0].task.signal.aborted]).toEqual([1, true]);
    await rig.finish(0);
    await rig.clock.advance(100);
    expect(rig.running()).toEqual([0]);
  });

  test('end at the dead-letter hook, which must succeed before the record counts as finished', async () => {
    const [letters, error] = [[], new Error('poison')];
    const deadLetter = async (record, cause) => {
      if (letters.push([record.offset, cause]) === 1) throw new Error('full');
    };
    const rig = createRig({ retry: { attempts: 2, baseMs: 4000, maxMs: 4000 }, deadLetter });
    rig.deliver(keyed('aa'));
    await rig.fail(0, error);
    await rig.clock.advance(4000);
    await rig.fail(0, error);
    expect([(await rig.committed()).offset, rig.running()]).toEqual([0, []]);
    await rig.clock.advance(3000);
    expect([(await rig.committed()).offset, rig.running()]).toEqual([1, [1]]);
    expect(letters).toEqual([
      [0, error],
      [0, error],
    ]);
  });
});

describe('batches', () => {
  test('a shortfall of 7 from a target of 160 takes one batch of 10', async () => {
    const rig = createRig({ concurrency: 160, batchSize: 10 });
    rig.deliver(numbered(153));
    expect(rig.running()).toHaveLength(153);
    rig.deliver(numbered(500, 153));
    expect(rig.running()).toHaveLength(163);
    await rig.finish(150);
    expect(rig.running()).toHaveLength(160);
    await rig.finish(0);
    expect([rig.running().length, rig.calls.at(-1).offsets.length]).toEqual([160, 10]);
  });

  test.each([
    ['key', [0, 2]],
    ['partition', [0, 1, 2]],
  ])('ordered by %s', (ordering, offsets) => {
    const rig = createRig({ batchSize: 3, ordering });
    rig.deliver(keyed('aabb'));
    expect(rig.calls.map((call) => call.offsets)).toEqual([offsets]);
  });

  test('a batch that returns when it is timed out has failed', async () => {
    const batchHandler = (_, { signal }) => new Promise((resolve) => signal.addEventListener('abort', () => resolve()));
    const rig = createRig({ batchSize: 3, batchHandler, timeoutMs: 50 });
    rig.deliver(numbered(3));
    expect(await rig.committed()).toMatchObject({ offset: 0, metadata: '' });
  });

  test('a declared rate counts records', async () => {
    let handled = 0;
    const rig = createRig({
      batchSize: 50,
      concurrency: 200,
      rate: 10,
      batchHandler: ({ length }) => void (handled += length),
    });
    rig.deliver(numbered(1000));
    await rig.clock.advance(10_000);
    expect(handled).toBe(101);
  });

  test('a poison record of an ordered batch makes the others run only once more', async () => {
    let handled = 0;
    function batchHandler(records) {
      handled += records.length;
      if (records.at(-1).offset === 19) throw new Error('poison');
    }
    const rig = createRig({
      batchSize: 20,
      ordering: 'partition',
      batchHandler,
      retry: { attempts: 1 },
      deadLetter() {},
    });
    rig.deliver(numbered(20));
    expect([(await rig.committed()).offset, handled]).toEqual([20, 40]);
  });

  test('a throttled batch is not split into more calls', async () => {
    const rig = createRig({ batchSize: 3, concurrency: 3 });
    rig.deliver(numbered(6));
    await rig.fail(0, httpError(429));
    await rig.clock.advance(100);
    await rig.finish(3);
    expect(rig.calls.map(({ offsets }) => offsets.length)).toEqual([3, 3, 3]);
  });

  test('a failed batch is tried record by record, so only the poison is dead-lettered', async () => {
    const [letters, finished] = [[], []];
    function batchHandler(records) {
      if (records.some(({ offset }) => offset === 1)) throw new Error('poison');
      finished.push(...records.map(({ offset }) => offset));
    }
    const rig = createRig({
      batchSize: 3,
      batchHandler,
      retry: { attempts: 1 },
      deadLetter: ({ offset }) => letters.push(offset),
    });
    rig.deliver(numbered(3));
    expect([(await rig.committed()).offset, letters, finished.toSorted((a, b) => a - b)]).toEqual([3, [1], [0, 2]]);
  });
});

describe('a revocation', () => {
  test('waits for running handlers, starts no other, and commits', async () => {
    const rig = createRig({ concurrency: 2 });
    rig.deliver(numbered(5));
    const revoked = rig.engine.revoke([idOf(0)], 'orderly');
    rig.deliver(numbered(5, 5), 12);
    for (const offset of [0, 1]) await rig.finish(offset);
    await revoked;
    expect([rig.calls.length, rig.commits]).toEqual([2, [{ ...idOf(0), offset: 2, metadata: '' }]]);
  });

  test.each(['orderly', 'hurried', 'lost'])(
    'that is %s frees every slot and discards late results',
    async (parting) => {
      const rig = createRig({ concurrency: 2 });
      rig.deliver(numbered(3));
      await rig.finish(0);
      void rig.engine.revoke([idOf(0)], parting);
      expect(rig.commits).toHaveLength(parting === 'hurried' ? 1 : 0);
      await rig.clock.advance(5000);
      expect([rig.engine.lane.held, rig.calls[1].task.signal.reason.code]).toEqual([0, 'FLYBALL_REVOKED']);
      expect(rig.commits.map(({ offset }) => offset)).toEqual(parting === 'lost' ? [] : [1]);

      rig.assign(0, { offset: parting === 'lost' ? 0 : 1 });
      rig.deliver(numbered(3).slice(parting === 'lost' ? 0 : 1));
      for (const offset of [1, 2]) await rig.finish(offset);
      expect([await rig.committed(), rig.running()]).toEqual([{ ...idOf(0), offset: 1, metadata: '' }, [1, 2]]);
    },
  );

  test('does not wait for ever on its commit', async () => {
    const rig = createRig({}, { commit: never });
    rig.deliver(numbered(1));
    await rig.finish(0);
    await rig.committed();
    await Promise.all([rig.engine.revoke([idOf(0)], 'orderly'), rig.clock.advance(7500)]);
    expect(rig.codes()).toEqual(['FLYBALL_COMMIT_FAILED']);
  });
});

describe('a close', () => {
  test('finishes what runs, commits, and only then leaves', async () => {
    let commitsAtLeaving;
    const rig = createRig({ concurrency: 1 }, { close: async () => void (commitsAtLeaving = [...rig.commits]) });
    rig.deliver(numbered(3));
    const closing = rig.controller.close();
    await rig.finish(0);
    expect([await closing, rig.calls.length, rig.paused.has(0)]).toEqual([{ running: 0, waiting: 0 }, 1, true]);
    expect(commitsAtLeaving).toEqual([{ ...idOf(0), offset: 1, metadata: '' }]);
    await rig.engine.closed;
  });

  test('that times out aborts the handlers and reports what is left', async () => {
    const rig = createRig({ concurrency: 1, drainOnClose: true });
    rig.deliver(numbered(3));
    const [report] = await Promise.all([rig.engine.close({ timeoutMs: 100 }), rig.clock.advance(100)]);
    expect([report, rig.calls[0].task.signal.aborted]).toEqual([{ running: 1, waiting: 2 }, true]);
    expect(rig.commits.at(-1).offset).toBe(0);
  });

  test('may come from a handler', async () => {
    const rig = createRig({ handler: () => void rig.engine.close({}) });
    rig.deliver(numbered(3));
    await rig.engine.closed;
    expect(rig.commits).toEqual([{ ...idOf(0), offset: 1, metadata: '' }]);
  });
});

test('handlers that never wait still let timers run', async () => {
  const rig = createRig({ concurrency: 1, handler: () => void (rig.clock.time += 10) });
  rig.deliver(numbered(100));
  await settle();
  expect(rig.snapshot().outcomes.success).toBeLessThan(10);
  await rig.clock.advance(5000);
  expect(rig.snapshot().outcomes.success).toBe(100);
});

describe('after the group has dropped it', () => {
  async function swapped() {
    const stored = [0, 1].map((partition) => ({ ...idOf(partition), offset: 0, metadata: '' }));
    const rig = createRig({}, { readCommits: async (ids) => ids.map(({ partition }) => stored[partition]) });
    rig.deliver(numbered(3));
    for (const offset of [0, 1]) await rig.finish(offset);
    await rig.engine.revoke([idOf(0)], 'lost');
    rig.calls.length = 0;
    rig.assign(1, { offset: 0 });
    rig.deliver([0, 1, 2].map((offset) => recordAt(offset, offset, 1)));
    await rig.clock.advance(2500);
    return { ...rig, stored };
  }

  test('it commits what it finished in a partition that has moved, and waits for the same of one that it gains', async () => {
    const { commits, running, stored, clock } = await swapped();
    expect([commits, running()]).toEqual([[{ ...idOf(0), offset: 2, metadata: '' }], []]);
    stored[1] = { ...stored[1], offset: 2 };
    await clock.advance(1000);
    expect(running()).toEqual([2]);
  });

  test('it starts without a commit that never comes', async () => {
    const { running, clock } = await swapped();
    await clock.advance(13_000);
    expect(running()).toEqual([0, 1, 2]);
  });
});
