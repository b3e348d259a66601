import type { Explanation } from '../../laws/law.ts';
import type { DeclaredBytes } from '../../capacity/memory/declared.ts';
import type { Gate, LaneView, Ticket } from './gate.ts';

/** Whole numbers add up exactly, so the total comes back to 0. */
const bytesOf = ({ cost }: Ticket): number => Math.min(Math.ceil(cost?.memoryBytes ?? 0), 2 ** 40);

const megabytes = (bytes: number): number => Math.max(0, Math.round(bytes / 2 ** 20));

/** Reserves each task's `memoryBytes` for as long as it holds its slot. */
export class MemoryGate implements Gate {
  readonly kind = 'process';
  readonly #lane: LaneView;
  readonly #memory: DeclaredBytes;
  readonly #limiter: LaneView;

  /** `limiter` is the lane itself, or for the lane of one key its parent. */
  constructor(lane: LaneView, memory: DeclaredBytes, limiter: LaneView) {
    this.#limiter = limiter;
    this.#lane = lane;
    this.#memory = memory;
  }

  admits(ticket: Ticket): boolean {
    const [lane, bytes] = [this.#lane, bytesOf(ticket)];
    if (bytes === 0 || this.#memory.hasRoom(lane, bytes)) return true;
    // A limiter's first reservation never waits, since the tasks that hold the memory may be waiting on it.
    if (this.#memory.holderOf(this.#limiter).tasks === 0 && !lane.feeder.fetches) return true;
    this.#memory.joinLine(lane, bytes);
    return false;
  }

  take(ticket: Ticket): void {
    if (bytesOf(ticket) === 0) return;
    this.#memory.holderOf(this.#limiter).tasks++;
    this.#memory.take(bytesOf(ticket));
    this.withdraw();
  }

  giveBack(ticket: Ticket): void {
    if (bytesOf(ticket) === 0) return;
    this.#memory.holderOf(this.#limiter).tasks--;
    this.#memory.give(bytesOf(ticket));
  }

  /** A lane that now waits on something else must not hold up the others. */
  afterWake(): void {
    if (this.#lane.gates.shut !== this || this.#lane.feeder.waiting() === 0) this.withdraw();
  }

  withdraw(): void {
    this.#memory.leaveLine(this.#lane);
  }

  explain(): Explanation {
    const { reserved: reservedBytes, room: roomBytes } = this.#memory;
    return {
      boundBy: 'memory',
      reason: `Running tasks have reserved too much of the process's ${megabytes(roomBytes)} MB of room for the next to fit.`,
      evidence: { reservedBytes, roomBytes: Math.max(0, Math.floor(roomBytes)) },
    };
  }
}
