import type { Explanation } from '../../laws/law.ts';
import type { Gate, Lane, Slot, Verdict } from '../../core/index.ts';
import { wakeLater } from '../../support/wakes.ts';
import { Heap, type HeapNode } from '../../support/heap.ts';
import { LinkedList } from '../../support/linked-list.ts';

/** More arrivals than one line ever sees between two turns of a key. */
const ARRIVALS = 2 ** 32;

/**
 * The keys that wait for a slot of the parent lane. The key with the fewest running goes first, and equals take turns.
 * Plain turns would let a slow key collect all the slots, since it keeps each for longer.
 */
export class KeyLine {
  /** The keys that may have no more while slots are scarce. They join the line one by one when that ends. */
  readonly aside = new LinkedList<TotalGate>();
  readonly heap = new Heap<TotalGate>();
  #arrivals = 0;

  get size(): number {
    return this.heap.size;
  }

  join(gate: TotalGate, running: number): HeapNode<TotalGate> {
    return this.heap.push(gate, running * ARRIVALS + (this.#arrivals++ % ARRIVALS));
  }

  /** Hands out the slots that the parent has. */
  serve(parent: Parent, now: number): void {
    for (;;) {
      if (parent.held < parent.scarceFrom) this.aside.first?.joinLine();
      const first = this.heap.top;
      if (first === undefined) return;
      const slot = parent.reserve(now);
      if (slot === undefined) return;
      first.item.takeTurn(slot);
    }
  }
}

export interface Parent extends Lane {
  /** With this many slots out, the rest are kept for keys that answer. */
  readonly scarceFrom: number;
  readonly line: KeyLine;
}

/** Each task of a key holds a slot of the parent lane, which stands for `maxTotal`, the process and the pool. */
export class TotalGate implements Gate {
  /** It is a key's only gate of this kind, and so its last: `take` follows whenever it admits. */
  readonly kind = 'shared';
  previous: TotalGate | undefined = undefined;
  next: TotalGate | undefined = undefined;
  /** The most slots that the key may hold while they are scarce. A call that hangs never gives its slot back. */
  earned = 1;
  readonly #lane: Lane;
  readonly #parent: Parent;
  readonly #key: { emptied(): void };
  /** The parent's slots that the key holds. They run nothing, so their links are free for this list. */
  readonly #slots = new LinkedList<Slot>();
  /** Set aside for the key's next task. */
  #turn: Slot | undefined = undefined;
  #place: HeapNode<TotalGate> | undefined = undefined;

  /** The key is told of each slot that it gives back. */
  constructor(lane: Lane, parent: Parent, key: { emptied(): void }) {
    this.#lane = lane;
    this.#parent = parent;
    this.#key = key;
  }

  get isInLine(): boolean {
    return this.#place !== undefined;
  }

  get isPaused(): boolean {
    return this.#parent.gates.isPaused;
  }

  get mayPassOn(): boolean {
    const { gates, held, limit } = this.#parent;
    return this.#parent.line.size === 0 && held <= limit && gates.mayPassOn && this.#mayHold(this.#slots.size);
  }

  admits(_ticket: unknown, now: number): boolean {
    if (!this.#mayHold(this.#slots.size + 1)) {
      if (!this.#parent.line.aside.has(this)) this.#parent.line.aside.push(this);
      return false;
    }
    if (this.#parent.line.size === 0) this.#turn ??= this.#parent.reserve(now);
    if (this.#turn === undefined) this.joinLine();
    return this.#turn !== undefined;
  }

  take(): void {
    this.#leaveAside();
    this.#slots.push(this.#turn!);
    this.#turn = undefined;
  }

  /** An answer vouches for the calls that the key has now, and for as many again. A burst's last must not undo its first. */
  answered(_call: unknown, { outcome }: Verdict): void {
    if (outcome === 'ignore') return;
    const calls = this.#slots.size + this.#lane.feeder.waiting();
    this.earned = outcome === 'overload' ? 1 : Math.max(this.earned, 2 * calls);
  }

  giveBack(_ticket: unknown, _used: boolean, now: number): void {
    // The key has one fewer running.
    if (this.#place !== undefined) this.#parent.line.heap.move(this.#place, this.#place.key - ARRIVALS);
    // The key is woken before the parent, so that it is in line for the slot that it frees.
    if (this.#lane.feeder.waiting() > 0) wakeLater(this.#lane);
    const slot = this.#slots.last!;
    this.#slots.remove(slot);
    slot.release(now);
    this.#key.emptied();
  }

  joinLine(): void {
    this.#leaveAside();
    this.#place ??= this.#parent.line.join(this, this.#slots.size);
  }

  takeTurn(slot: Slot): void {
    this.#leaveLine();
    this.#turn = slot;
    wakeLater(this.#lane);
  }

  afterWake(): void {
    this.#passTurn();
  }

  withdraw(): void {
    const wasLast = this.isInLine && this.#parent.line.size === 1;
    this.#leaveLine();
    if (wasLast) this.#parent.withdraw();
    this.#passTurn();
  }

  explain(): Explanation {
    const reason = this.isInLine
      ? 'The key waits for its turn among the other keys.'
      : 'Slots are scarce, so the key gets no more until one of its calls is answered.';
    return { boundBy: 'share', reason, evidence: {} };
  }

  #mayHold(slots: number): boolean {
    const { held, scarceFrom } = this.#parent;
    return slots <= this.earned || held - (this.#turn === undefined ? 0 : 1) < scarceFrom;
  }

  #leaveAside(): void {
    if (this.#parent.line.aside.has(this)) this.#parent.line.aside.remove(this);
  }

  #leaveLine(): void {
    this.#leaveAside();
    if (this.#place !== undefined) this.#parent.line.heap.remove(this.#place);
    this.#place = undefined;
  }

  #passTurn(): void {
    const turn = this.#turn;
    this.#turn = undefined;
    turn?.release();
  }
}
