import type { Random } from './random.ts';
import type { Timeline } from './timeline.ts';

/** The service that the work calls. */
export interface Service {
  /** Calls it works on at once; the rest wait in line. Infinity: no line. */
  servers: number;
  /** Mean of a call's own duration. */
  ms: number;
  /** Spread of that duration, as a share of its mean. Default 0.3. */
  cv?: number;
  /** That share of the calls takes `factor` times as long. */
  slow?: readonly [share: number, factor: number];
  /** Its speed drifts by up to this share over seconds, whatever the load. */
  wander?: number;
  /** Calls that other, unlimited clients keep in progress. */
  neighbours?: number;
  /** Above 0 there is no line: every call slows gradually as load nears `servers`. */
  softness?: number;
  /** Extra slowdown per `servers` of excess load, so throughput falls past the knee. */
  thrash?: number;
  /** The caller gives up after this long; the service still does the work. */
  timeoutMs?: number;
  /** Calls beyond this many in progress fail fast. */
  rejectAbove?: number;
  /** Calls beyond this rate fail fast. */
  perSecond?: number;
  /** Seconds of that rate that may be saved up. Default 1. */
  burst?: number;
  /** Share of calls that fail whatever the load; 1 is an outage. */
  errorRate?: number;
  /** Status on those errors. Left out, they say nothing about their cause. */
  status?: number;
}

export interface Reply {
  readonly tookMs: number;
  /** What it would have taken with no other load. */
  readonly ownMs: number;
}

const FAIL_MS = 10;
const timeout = Object.assign(new Error('timed out'), { name: 'TimeoutError' });

/** Latency at `load` calls in progress, over latency with none. */
export function slowdown({ servers, softness = 0, thrash = 0 }: Service, load: number): number {
  const crowding = load / servers;
  const waiting = softness > 0 ? (1 + crowding ** (1 / softness)) ** softness : Math.max(1, crowding);
  return waiting * (1 + thrash * Math.max(0, crowding - 1));
}

export const meanMs = ({ ms, slow = [0, 1] }: Service): number => ms * (1 - slow[0] + slow[0] * slow[1]);

export class Downstream {
  readonly #timeline: Timeline;
  readonly #random: Random;
  #service: Service = { servers: 0, ms: 0 };
  #error: Error | undefined;
  /** One entry for every call of the trial, which the call budget bounds; served ones are emptied. */
  readonly #line: ({ ownMs: number; finish: () => void } | undefined)[] = [];
  #head = 0;
  #busy = 0;
  #neighbours = 0;
  #tokens = 0;
  #filledAt = -Infinity;

  constructor(timeline: Timeline, random: Random) {
    this.#timeline = timeline;
    this.#random = random;
  }

  become(service: Service): void {
    this.#service = service;
    this.#error = Object.assign(new Error('call failed'), service.status && { status: service.status });
    this.#serve();
    while (this.#neighbours < (service.neighbours ?? 0)) void this.#keepCalling(++this.#neighbours);
  }

  call(): Promise<Reply> {
    const { ms, cv = 0.3, slow = [0, 1], wander = 0, timeoutMs } = this.#service;
    return new Promise((resolve, reject) => {
      if (this.#refuses()) {
        this.#timeline.after(FAIL_MS, () => reject(this.#error));
        return;
      }
      const start = this.#timeline.now;
      const speed = 1 + (wander * (Math.sin(start / 1300) + Math.sin(start / 4700))) / 2;
      const size = this.#random.spread(cv) * (this.#random.uniform() < slow[0] ? slow[1] : 1);
      const ownMs = (ms * size) / speed;
      const cancel = timeoutMs ? this.#timeline.after(timeoutMs, () => reject(timeout)) : undefined;
      const finish = (): void => {
        cancel?.();
        resolve({ tookMs: this.#timeline.now - start, ownMs });
      };
      this.#line.push({ ownMs, finish });
      this.#serve();
    });
  }

  async #keepCalling(rank: number): Promise<void> {
    while (rank <= (this.#service.neighbours ?? 0)) await this.call().catch(() => {});
    this.#neighbours--;
  }

  get #load(): number {
    return this.#busy + this.#line.length - this.#head;
  }

  #refuses(): boolean {
    const { errorRate = 0, rejectAbove = Infinity, perSecond, burst = 1 } = this.#service;
    if (this.#random.uniform() < errorRate || this.#load >= rejectAbove) return true;
    if (!perSecond) return false;
    const { now } = this.#timeline;
    this.#tokens = Math.min(perSecond * burst, this.#tokens + ((now - this.#filledAt) * perSecond) / 1000);
    this.#filledAt = now;
    if (this.#tokens < 1) return true;
    this.#tokens--;
    return false;
  }

  #serve(): void {
    const service = this.#service;
    const seats = service.softness ? Infinity : service.servers;
    while (this.#busy < seats && this.#head < this.#line.length) {
      const load = this.#load;
      const { ownMs, finish } = this.#line[this.#head]!;
      this.#line[this.#head++] = undefined;
      this.#busy++;
      const spentInLine = Math.max(1, load / seats);
      this.#timeline.after((ownMs * slowdown(service, load)) / spentInLine, () => {
        this.#busy--;
        finish();
        this.#serve();
      });
    }
  }
}
