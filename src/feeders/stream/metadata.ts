// Stored data: every later release must read what this writes. docs/reference/kafka-metadata.md gives the format.
import { createHash } from 'node:crypto';
import type { Commit, PartitionId } from './log.ts';

/** The offsets from `start` up to, but not including, `end`. */
export type Range = readonly [start: number, end: number];

export interface Checkpoint {
  /** The first offset that is not known to be finished. */
  readonly offset: number;
  /** Finished offsets beyond it: ascending, and never touching each other or `offset`. */
  readonly finished: readonly Range[];
}

const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
const BITS = 6;
/** A run length takes five bits a digit; the sixth says that more digits follow. */
const RUN_BASE = 32;
const CHECK_LENGTH = 8;
/**
 * Confluent's client adds a NUL to what it writes, and drops the last character of what it reads. So there is room for
 * the first, and a closing dot that nobody misses.
 */
const FRAME_LENGTH = 'flyball1::r.\0'.length + CHECK_LENGTH;

/** Covers the commit too, since tools that reset or mirror offsets can carry metadata over to another one. */
function checksum({ topic, partition }: PartitionId, offset: number, body: string): string {
  const hash = createHash('sha256').update(`${topic}:${partition}:${offset}:${body}`);
  return hash.digest('base64url').slice(0, CHECK_LENGTH);
}

/** No metadata is longer, whichever of `unfinished` records among `span` offsets finish. */
export function longestMetadata(unfinished: number, span: number): number {
  const runs = Math.min(2 * unfinished, span);
  // A run of n takes at most 1 + log32(n) digits, and their sum is greatest when all are equally long.
  const asRuns = runs * (1 + Math.log(span / runs) / Math.log(RUN_BASE));
  return FRAME_LENGTH + Math.ceil(Math.min(asRuns, span / BITS));
}

interface Encoding {
  readonly body: string;
  /** Finished offsets from here on did not fit. */
  readonly reach: number;
}

function runDigits(length: number): string {
  const digit = length % RUN_BASE;
  const rest = Math.floor(length / RUN_BASE);
  return rest === 0 ? DIGITS.charAt(digit) : DIGITS.charAt(digit + RUN_BASE) + runDigits(rest);
}

function encodeRuns({ offset, finished }: Checkpoint, room: number): Encoding {
  let [digits, reach] = ['', offset];
  for (const [start, end] of finished) {
    const pair = runDigits(start - reach) + runDigits(end - start);
    if (digits.length + pair.length > room) break;
    digits += pair;
    reach = end;
  }
  return { body: `r${digits}`, reach };
}

function encodeBitmap({ offset, finished }: Checkpoint, room: number): Encoding {
  const span = Math.min((finished.at(-1)?.[1] ?? offset) - offset, room * BITS);
  const values = new Uint8Array(Math.ceil(span / BITS));
  let reach = offset;
  for (const [start, end] of finished) {
    for (let bit = start - offset; bit < Math.min(end - offset, span); bit++) {
      const index = Math.floor(bit / BITS);
      values[index] = (values[index] ?? 0) | (1 << (bit % BITS));
      reach = offset + bit + 1;
    }
  }
  return { body: `b${Array.from(values, (value) => DIGITS.charAt(value)).join('')}`, reach };
}

/** What does not fit in `maxLength` is left out, and so would run again. */
export function encodeMetadata(id: PartitionId, checkpoint: Checkpoint, maxLength: number): string {
  const room = Math.max(0, maxLength - FRAME_LENGTH);
  const [runs, bitmap] = [encodeRuns(checkpoint, room), encodeBitmap(checkpoint, room)];
  const runsWin = runs.reach === bitmap.reach ? runs.body.length <= bitmap.body.length : runs.reach > bitmap.reach;
  const { body, reach } = runsWin ? runs : bitmap;
  return reach === checkpoint.offset ? '' : `flyball1:${checksum(id, checkpoint.offset, body)}:${body}.`;
}

function decodeRuns(values: readonly number[], offset: number): Range[] | undefined {
  const finished: Range[] = [];
  let [position, length, scale] = [offset, 0, 1];
  let start: number | undefined;
  for (const value of values) {
    length += (value % RUN_BASE) * scale;
    scale *= RUN_BASE;
    if (value >= RUN_BASE) continue;
    if (length === 0) return undefined;
    position += length;
    if (start !== undefined) finished.push([start, position]);
    [start, length, scale] = [start === undefined ? position : undefined, 0, 1];
  }
  return scale === 1 && start === undefined && Number.isSafeInteger(position) ? finished : undefined;
}

function decodeBitmap(values: readonly number[], offset: number): Range[] | undefined {
  const finished: [number, number][] = [];
  for (let bit = 0; bit < values.length * BITS; bit++) {
    if ((((values[Math.floor(bit / BITS)] ?? 0) >> (bit % BITS)) & 1) === 0) continue;
    if (bit === 0 || !Number.isSafeInteger(offset + bit + 1)) return undefined;
    const last = finished.at(-1);
    if (last?.[1] === offset + bit) last[1]++;
    else finished.push([offset + bit, offset + bit + 1]);
  }
  return finished;
}

/** Never throws. With a `fault`, which completes "The metadata ...", nothing counts as finished. */
export function decodeMetadata(commit: Commit): { finished: readonly Range[]; fault?: string } {
  const { offset } = commit;
  const metadata = commit.metadata.endsWith('\0') ? commit.metadata.slice(0, -1) : commit.metadata;
  const refuse = (fault: string): { finished: []; fault: string } => ({ finished: [], fault });
  if (metadata === '') return { finished: [] };
  const version = /^flyball(\d{1,9}):/.exec(metadata)?.[1];
  if (version === undefined) return refuse("is not flyball's");
  if (version !== '1') return refuse(`has format ${version}, which this release does not know`);

  const [, check, body = ''] = /^flyball1:([\w-]{8}):([rb][\w-]+)\.?$/.exec(metadata) ?? [];
  if (check !== checksum(commit, offset, body)) return refuse('is damaged, or was written for another offset');
  const values = Array.from(body.slice(1), (digit) => DIGITS.indexOf(digit));
  const finished = body.startsWith('r') ? decodeRuns(values, offset) : decodeBitmap(values, offset);
  return finished ? { finished } : refuse('is damaged');
}
