import type { Governor } from '../process/governor.ts';
import type { Gate, GateOwner, Ticket } from './gate.ts';

/** Shut while the governor's timer is overdue: handlers that never wait would keep the process from being read. */
export class EventLoopGate implements Gate {
  readonly kind = 'loop';
  readonly #lane: GateOwner;
  readonly #governor: Governor;

  constructor(lane: GateOwner, governor: Governor) {
    this.#lane = lane;
    this.#governor = governor;
  }

  admits(ticket: Ticket, now: number): boolean {
    if (now <= this.#governor.lateAt || ticket.purpose === 'standby') return true;
    this.#governor.defer(this.#lane);
    return false;
  }

  explain(): undefined {
    return undefined;
  }
}
