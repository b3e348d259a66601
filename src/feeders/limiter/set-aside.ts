import { WaitQueue } from '../../core/index.ts';
import type { Call } from './call.ts';

/** Calls that wait for a quota of their own route, kept out of the queue so that they hold up no others. */
export class SetAside {
  /** By the quota that they wait for. None is empty. */
  readonly queues = new Map<object, WaitQueue<Call>>();
  readonly #quotas = new Map<Call, object>();

  get size(): number {
    return this.#quotas.size;
  }

  /** Calls may be removed meanwhile. */
  calls(): Iterable<Call> {
    return this.#quotas.keys();
  }

  /** Moves a call here from the main queue, or from another quota's. */
  add(call: Call, quota: object, main: WaitQueue<Call>): void {
    const rank = call.line!;
    if (!this.remove(call, false)) main.remove(call, false);
    if (!this.queues.has(quota)) this.queues.set(quota, new WaitQueue());
    this.queues.get(quota)!.add(call, rank);
    this.#quotas.set(call, quota);
  }

  /** False if the call is not here. */
  remove(call: Call, served: boolean): boolean {
    const quota = this.#quotas.get(call);
    if (quota === undefined) return false;
    const queue = this.queues.get(quota)!;
    queue.remove(call, served);
    if (queue.size === 0) this.queues.delete(quota);
    return this.#quotas.delete(call);
  }
}
