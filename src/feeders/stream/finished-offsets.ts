import { type Linked, LinkedList } from '../../support/linked-list.ts';
import { type Checkpoint, longestMetadata, type Range } from './metadata.ts';

/** An offset whose record has not finished. */
export interface Hole extends Linked<Hole> {
  readonly offset: number;
}

/** For ranges that come in the order of their starts. */
function addRange(ranges: [number, number][], start: number, end: number): void {
  const last = ranges.at(-1);
  if (last !== undefined && start <= last[1]) last[1] = Math.max(last[1], end);
  else if (start < end) ranges.push([start, end]);
}

/** The offsets that either checkpoint names as finished, beside those before the first one's own offset. */
export function finishedInEither(first: Checkpoint, second: Checkpoint): Range[] {
  const all: Range[] = [[0, second.offset], ...first.finished, ...second.finished];
  const ranges: [number, number][] = [];
  for (const [start, end] of all.sort(([a], [b]) => a - b)) addRange(ranges, start, end);
  return ranges;
}

/**
 * Which offsets of one partition are finished: all below the frontier but the holes, and those that an earlier owner
 * finished beyond it. An offset that holds no record is simply never a hole, so gaps need no care.
 */
export class FinishedOffsets {
  #frontier: number;
  readonly #holes = new LinkedList<Hole>();
  /** Highest first, so that the frontier pops them off the end. */
  readonly #inherited: Range[];

  constructor({ offset, finished }: Checkpoint) {
    this.#frontier = offset;
    this.#inherited = finished.toReversed();
  }

  get oldestHole(): number | undefined {
    return this.#holes.first?.offset;
  }

  /** Every record before `offset` has been opened. */
  advance(offset: number): void {
    if (offset > this.#frontier) this.#frontier = offset;
    const inherited = this.#inherited;
    while (inherited.length > 0 && (inherited.at(-1) as Range)[1] <= this.#frontier) inherited.pop();
  }

  /** True if the metadata would still fit with this record open, in whatever order records finish. */
  hasRoomFor(offset: number, maxLength: number): boolean {
    const oldest = this.#holes.first;
    // The earlier owner has already made room for the records among its own.
    if (oldest === undefined || this.#inherited.length > 0) return true;
    return longestMetadata(this.#holes.size + 1, offset + 1 - oldest.offset) <= maxLength;
  }

  /** Takes the next record's offset. Nothing comes back if an earlier owner finished it. */
  open(offset: number): Hole | undefined {
    this.advance(offset);
    const finished = this.#inherited.length > 0 && (this.#inherited.at(-1) as Range)[0] <= offset;
    this.advance(offset + 1);
    if (finished) return undefined;
    const hole = { offset, previous: undefined, next: undefined };
    this.#holes.push(hole);
    return hole;
  }

  finish(hole: Hole): void {
    this.#holes.remove(hole);
  }

  checkpoint(): Checkpoint {
    // The first range starts at the beginning of the log, and ends at the offset to commit.
    const ranges: [number, number][] = [];
    const add = (start: number, end: number): void => addRange(ranges, start, end);
    let start = -Infinity;
    for (let hole = this.#holes.first; hole !== undefined; hole = hole.next) {
      add(start, hole.offset);
      start = hole.offset + 1;
    }
    add(start, this.#frontier);
    for (const range of this.#inherited.toReversed()) add(...range);
    return { offset: (ranges[0] as Range)[1], finished: ranges.slice(1) };
  }
}
