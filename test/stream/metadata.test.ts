import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeMetadata, encodeMetadata, longestMetadata } from '../../src/feeders/stream/metadata.ts';

const id = { topic: 'orders', partition: 3 };
const decode = (offset, metadata) => decodeMetadata({ ...id, offset, metadata });
const check = (property) => void fc.assert(property, { seed: 1, numRuns: 500 });
const signed = (offset, body) =>
  `flyball1:${createHash('sha256').update(`orders:3:${offset}:${body}`).digest('base64url').slice(0, 8)}:${body}`;

const runLength = fc.oneof(
  { arbitrary: fc.integer({ min: 1, max: 4 }), weight: 20 },
  fc.integer({ min: 1, max: 70 }),
  fc.integer({ min: 1, max: 2 ** 31 - 1 }),
);
const checkpoints = fc
  .tuple(fc.nat(), fc.array(fc.tuple(runLength, runLength), { maxLength: 60 }))
  .map(([offset, runs]) => {
    let position = offset;
    return { offset, finished: runs.map(([open, done]) => [(position += open), (position += done)]) };
  });

// Brokers hold these texts. Add to the list; never change a line of it.
describe.each([
  [
    100,
    'flyball1:k96Dzl29:bm-.',
    [
      [101, 103],
      [105, 106],
      [107, 112],
    ],
  ],
  [
    100,
    'flyball1:1j-oIBeR:rBofCB.',
    [
      [101, 1101],
      [1103, 1104],
    ],
  ],
  [9_007_199_254_000_000, 'flyball1:EnxC7E-9:roB4xrV.', [[9_007_199_254_000_040, 9_007_199_254_700_000]]],
])('format 1 at offset %d: %s', (offset, metadata, finished) => {
  test('is read', () => expect(decode(offset, metadata)).toEqual({ finished }));
  test("is read as Confluent's client leaves it", () => {
    for (const text of [`${metadata}\0`, metadata.slice(0, -1)]) expect(decode(offset, text)).toEqual({ finished });
  });
  test('is written', () => expect(encodeMetadata(id, { offset, finished }, 4096)).toBe(metadata));
});

test('there is no metadata when nothing has finished beyond the offset', () => {
  expect(encodeMetadata(id, { offset: 5, finished: [] }, 4096)).toBe('');
  for (const metadata of ['', '\0']) expect(decode(5, metadata)).toEqual({ finished: [] });
});

test('what is written is read back, within the length foreseen', () => {
  check(
    fc.property(checkpoints, ({ offset, finished }) => {
      const metadata = encodeMetadata(id, { offset, finished }, 4096);
      expect(decode(offset, metadata)).toEqual({ finished });
      if (finished.length > 0)
        expect(metadata.length).toBeLessThanOrEqual(longestMetadata(finished.length, finished.at(-1)[1] - offset));
    }),
  );
});

test('what does not fit is left out, and nothing is made up', () => {
  check(
    fc.property(checkpoints, fc.integer({ min: 0, max: 60 }), (checkpoint, maxLength) => {
      const metadata = encodeMetadata(id, checkpoint, maxLength);
      const { finished, fault } = decode(checkpoint.offset, metadata);
      expect(fault).toBeUndefined();
      expect(metadata.length).toBeLessThanOrEqual(maxLength);
      finished.forEach(([start, end], index) => {
        expect(start).toBe(checkpoint.finished[index][0]);
        expect(end).toBeLessThanOrEqual(checkpoint.finished[index][1]);
      });
    }),
  );
});

test.each([
  ['the Java library', 'bAAJAA==', /not flyball's/],
  ['a later release', 'flyball2:whatever', /format 2/],
  ['another offset', signed(99, 'rBB'), /another offset/],
  ['an empty run', signed(100, 'rAB'), /damaged/],
  ['an odd number of runs', signed(100, 'rBBB'), /damaged/],
  ['a run cut short', signed(100, 'rBBg'), /damaged/],
  ['a run past 2^53', signed(100, `rB${'_'.repeat(300)}B`), /damaged/],
  ['a bitmap that finishes the offset itself', signed(100, 'bB'), /damaged/],
])('metadata of %s counts nothing as finished', (_, metadata, fault) => {
  expect(decode(100, metadata)).toEqual({ finished: [], fault: expect.stringMatching(fault) });
});

test('metadata moved to another partition counts nothing as finished', () => {
  expect(decodeMetadata({ ...id, partition: 4, offset: 100, metadata: signed(100, 'rBB') }).finished).toEqual([]);
});

test('any edit is noticed', () => {
  check(
    fc.property(
      checkpoints,
      fc.nat(),
      fc.nat(3),
      fc.string({ unit: 'binary-ascii', maxLength: 2 }),
      (checkpoint, at, cut, put) => {
        const metadata = encodeMetadata(id, checkpoint, 4096).slice(0, -1);
        const index = at % (metadata.length + 1);
        const edited = metadata.slice(0, index) + put + metadata.slice(index + cut);
        if (!edited.startsWith(metadata)) expect(decode(checkpoint.offset, edited).finished).toEqual([]);
      },
    ),
  );
});

test('any text, even with a valid checksum, gives a fault or sound ranges', () => {
  const texts = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.stringMatching(/^[rb][\w-]{0,40}$/).map((body) => signed(100, body)),
  );
  check(
    fc.property(texts, (metadata) => {
      const edges = [100, ...decode(100, metadata).finished.flat()];
      expect(edges.every((edge, index) => Number.isSafeInteger(edge) && edge > (edges[index - 1] ?? 0))).toBe(true);
    }),
  );
});
