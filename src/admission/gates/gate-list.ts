import { GATE_KINDS, type Gate, type Ticket } from './gate.ts';

/** A lane's gates, in the order in which they are asked. It never changes, so a slot keeps the list that it took from. */
export class GateList {
  static readonly EMPTY = new GateList([]);
  readonly all: readonly Gate[];

  constructor(gates: readonly Gate[]) {
    this.all = gates;
  }

  with(gate: Gate): GateList {
    const rank = ({ kind }: Gate): number => GATE_KINDS.indexOf(kind);
    return this.all.includes(gate) ? this : new GateList([...this.all, gate].toSorted((a, b) => rank(a) - rank(b)));
  }

  without(gate: Gate): GateList {
    return new GateList(this.all.filter((other) => other !== gate));
  }

  /** Takes from every gate, or returns the first that refuses. */
  tryTake(ticket: Ticket, now: number): Gate | undefined {
    const { all } = this;
    for (const gate of all) if (!gate.admits(ticket, now)) return gate;
    for (const gate of all) gate.take?.(ticket, now);
    return undefined;
  }

  afterWake(): void {
    let inLaterLine = false;
    for (let index = this.all.length - 1; index >= 0; index--) {
      const gate = this.all[index];
      gate?.afterWake?.(inLaterLine);
      inLaterLine ||= gate?.isInLine === true;
    }
  }

  leastWaitMs(ahead: number, now: number): number {
    return this.all.reduce((most, gate) => Math.max(most, gate.leastWaitMs?.(ahead, now) ?? 0), 0);
  }
}
