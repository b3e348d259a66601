import type { Clock } from '../../index.ts';
import { SERVICE } from './plan.ts';

type Respond = (status: 200 | 503) => void;

/** Works on a limited number of calls at once and queues the rest, as a server in front of a database does. */
export class Service {
  readonly #clock: Pick<Clock, 'after'>;
  readonly #random: () => number;
  /** In order of arrival, each with the cancel of its refusal. The service's patience bounds it. */
  readonly #queue = new Map<Respond, () => void>();
  #capacity = SERVICE.capacity;
  #busy = 0;

  constructor(clock: Pick<Clock, 'after'>, random: () => number) {
    this.#clock = clock;
    this.#random = random;
  }

  resize(capacity: number): void {
    this.#capacity = capacity;
    this.#work();
  }

  accept(respond: Respond): void {
    const refuse = (): void => {
      this.#queue.delete(respond);
      respond(503);
    };
    this.#queue.set(respond, this.#clock.after(SERVICE.patienceMs, refuse));
    this.#work();
  }

  #work(): void {
    for (const [respond, cancelRefusal] of this.#queue) {
      if (this.#busy >= this.#capacity) return;
      this.#queue.delete(respond);
      cancelRefusal();
      this.#busy++;
      this.#clock.after(SERVICE.meanMs * (0.7 + 0.6 * this.#random()), () => {
        this.#busy--;
        respond(200);
        this.#work();
      });
    }
  }
}
