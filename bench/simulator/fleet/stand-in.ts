import type { RedisClient } from '../../../src/integrations/redis/index.ts';
import type { Request } from '../../../src/integrations/redis/protocol.ts';
import type { Clock } from '../../../src/support/clock.ts';
import { FleetState } from './fleet-state.ts';

/** A stand-in for Redis on simulated time, behind a network with latency. */
export class RedisStandIn {
  /** `refusing` fails commands at once, and `silent` keeps them until it is `up` again. */
  state: 'up' | 'refusing' | 'silent' = 'up';
  /** Hears each command that is executed. */
  onSync: ((sync: { text: string; calls: string; now: number; reply: string }) => void) | undefined;
  readonly #clock: Pick<Clock, 'wall' | 'after'>;
  readonly #oneWayMs: () => number;
  readonly #fleets = new Map<string, FleetState>();

  constructor(clock: Pick<Clock, 'wall' | 'after'>, oneWayMs: () => number) {
    this.#clock = clock;
    this.#oneWayMs = oneWayMs;
  }

  flush(): void {
    this.#fleets.clear();
  }

  /** One connection, whose commands keep their order. `onReply` lets a test delay what the client reads. */
  connect(onReply = (read: () => void): void => read()): RedisClient {
    let last: Promise<unknown> = Promise.resolve();
    const evalsha = async (_sha: string, _keyCount: number, ...values: string[]): Promise<string> => {
      const [key, , text, calls] = values as [string, string, string, string];
      const executed = Promise.all([last, this.#sleep(this.#oneWayMs())]).then(() => this.#execute(key, text, calls));
      last = executed.catch(() => {});
      const reply = await executed;
      await this.#sleep(this.#oneWayMs());
      await new Promise<void>(onReply);
      return reply;
    };
    return { evalsha, eval: evalsha };
  }

  async #execute(key: string, text: string, calls: string): Promise<string> {
    while (this.state === 'silent') await this.#sleep(50);
    if (this.state === 'refusing') throw new Error('connect ECONNREFUSED');
    const [request, now] = [JSON.parse(text) as Request, Math.floor(this.#clock.wall())];
    const fleet = this.#fleets.get(key) ?? new FleetState(request, now);
    this.#fleets.set(key, fleet);
    const reply = JSON.stringify(fleet.sync(request, calls, now));
    this.onSync?.({ text, calls, now, reply });
    return reply;
  }

  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.#clock.after(ms, resolve));
  }
}
