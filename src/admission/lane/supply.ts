import type { Budget, Claimant } from '../budget.ts';
import type { PoolLink } from '../pool-link.ts';

/** One lane's dealings with the budgets that it shares: a process slot and its connections come together or not at all. */
export class Supply implements Claimant {
  readonly #process: Budget | undefined;
  readonly #pool: Budget | undefined;
  readonly #connections: number;
  readonly #wake: () => void;
  /** A process slot kept while waiting for the pool; without it, turns at the two might never coincide. */
  #earmarked = false;

  constructor(process: Budget | undefined, pool: PoolLink | undefined, wake: () => void) {
    this.#process = process;
    this.#pool = pool?.budget;
    this.#connections = pool?.connectionsPerTask ?? 0;
    this.#wake = wake;
  }

  /** Returns the budget that refused, if one did; the lane is then in line for it. */
  take(mayOverdraw: boolean): 'share' | 'pool' | undefined {
    const process = this.#process;
    if (process !== undefined && !this.#earmarked) {
      if (mayOverdraw) process.overdraw(1);
      else if (!process.take(this, 1)) return 'share';
    }
    this.#earmarked = this.#pool !== undefined && !this.#pool.take(this, this.#connections);
    return this.#earmarked ? 'pool' : undefined;
  }

  takeStandby(): boolean {
    if (this.#process?.hasStandbyRoom(1) === false) return false;
    if (this.#pool?.hasStandbyRoom(this.#connections) === false) return false;
    this.#process?.takeStandby(1);
    this.#pool?.takeStandby(this.#connections);
    return true;
  }

  endStandby(): void {
    this.#process?.endStandby(1);
    this.#pool?.endStandby(this.#connections);
  }

  /** Returns false if a budget got back more than it had lent. */
  give(): boolean {
    const processAgrees = this.#process?.give(1) ?? true;
    const poolAgrees = this.#pool?.give(this.#connections) ?? true;
    return processAgrees && poolAgrees;
  }

  isContended(): boolean {
    return this.#process?.isContended === true || this.#pool?.isContended === true;
  }

  /** Gives waiting lanes their turns, and says whether any waited. */
  serve(): boolean {
    if (!this.isContended()) return false;
    this.#pool?.serve();
    this.#process?.serve();
    return true;
  }

  takeTurn(): void {
    this.#wake();
    if (!this.#pool?.isInLine(this)) this.#dropEarmark();
  }

  leave(): void {
    this.#process?.leaveLine(this);
    this.#pool?.leaveLine(this);
    this.#dropEarmark();
  }

  #dropEarmark(): void {
    if (!this.#earmarked) return;
    this.#earmarked = false;
    this.#process?.give(1);
    this.#process?.serve();
  }
}
