import type { Random } from './random.ts';
import type { Timeline } from './timeline.ts';

type Pause = readonly [everyMs: number, lengthMs: number];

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
  /** Status on those refusals, where it differs from `status`. */
  rejectStatus?: number | undefined;
  /** Calls beyond this rate fail fast. */
  perSecond?: number | undefined;
  /** Seconds of that rate that may be saved up. Default 1. */
  burst?: number;
  /** The rate is counted in fixed windows of this many seconds, and has no burst. */
  window?: number;
  /** A refusal over the rate says, in whole seconds, when to come back. */
  retryAfter?: boolean;
  /** Refused calls use up the rate too. */
  refusalsCount?: boolean;
  /** Share of calls that fail whatever the load; 1 is an outage. */
  errorRate?: number | undefined;
  /** How long those take to fail. Default 10. */
  errorMs?: number | undefined;
  /** Status on errors and refusals. Left out, they say nothing about their cause. */
  status?: number | undefined;
  /** The whole service stands still at the end of each period, whatever the load. */
  pause?: Pause;
}

export interface Reply {
  readonly tookMs: number;
  /** What it would have taken with no other load. */
  readonly ownMs: number;
}

interface Failure {
  readonly error: unknown;
  readonly afterMs: number;
}

const FAIL_MS = 10;
const NO_PAUSE: Pause = [1, 0];
const errorWith = (status: number | undefined): Error => Object.assign(new Error('call failed'), status && { status });
const timeout = Object.assign(new Error('timed out'), { name: 'TimeoutError' });

/** Latency at `load` calls in progress, over latency with none. */
export function slowdown({ servers, softness = 0, thrash = 0 }: Service, load: number): number {
  const crowding = load / servers;
  const waiting = softness > 0 ? (1 + crowding ** (1 / softness)) ** softness : Math.max(1, crowding);
  return waiting * (1 + thrash * Math.max(0, crowding - 1));
}

const awakeShare = ([everyMs, lengthMs]: Pause = NO_PAUSE): number => 1 - lengthMs / everyMs;

export const meanMs = ({ ms, slow = [0, 1], pause }: Service): number =>
  (ms * (1 - slow[0] + slow[0] * slow[1])) / awakeShare(pause);

/** How long `workMs` of work takes from `now`, pauses included. */
function withPauses(now: number, workMs: number, [everyMs, lengthMs]: Pause = NO_PAUSE): number {
  if (lengthMs === 0) return workMs;
  const awakeMs = everyMs - lengthMs;
  const workedMs = Math.floor(now / everyMs) * awakeMs + Math.min(awakeMs, now % everyMs) + workMs;
  return Math.floor(workedMs / awakeMs) * everyMs + (workedMs % awakeMs) - now;
}

export class Downstream {
  readonly #timeline: Timeline;
  readonly #random: Random;
  #service: Service = { servers: 0, ms: 0 };
  #error: Error | undefined;
  #rejection: Error | undefined;
  /** One entry for every call of the trial, which the call budget bounds; served ones are emptied. */
  readonly #line: ({ ownMs: number; finish: () => void } | undefined)[] = [];
  #head = 0;
  #busy = 0;
  #neighbours = 0;
  #tokens = 0;
  #filledAt = -Infinity;
  #window = -1;

  constructor(timeline: Timeline, random: Random) {
    this.#timeline = timeline;
    this.#random = random;
  }

  become(service: Service): void {
    this.#service = service;
    this.#error = errorWith(service.status);
    this.#rejection = errorWith(service.rejectStatus ?? service.status);
    this.#serve();
    while (this.#neighbours < (service.neighbours ?? 0)) void this.#keepCalling(++this.#neighbours);
  }

  call(): Promise<Reply> {
    const { ms, cv = 0.3, slow = [0, 1], wander = 0, pause, timeoutMs } = this.#service;
    return new Promise((resolve, reject) => {
      const failure = this.#failure();
      if (failure) {
        this.#timeline.after(failure.afterMs, () => reject(failure.error));
        return;
      }
      const start = this.#timeline.now;
      const speed = 1 + (wander * (Math.sin(start / 1300) + Math.sin(start / 4700))) / 2;
      const size = this.#random.spread(cv) * (this.#random.uniform() < slow[0] ? slow[1] : 1);
      const ownMs = (ms * size) / speed;
      const cancel = timeoutMs ? this.#timeline.after(timeoutMs, () => reject(timeout)) : undefined;
      const finish = (): void => {
        cancel?.();
        resolve({ tookMs: this.#timeline.now - start, ownMs: ownMs / awakeShare(pause) });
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

  #failure(): Failure | undefined {
    const { errorRate = 0, errorMs = FAIL_MS, rejectAbove = Infinity, perSecond, status, retryAfter } = this.#service;
    if (this.#random.uniform() < errorRate) return { error: this.#error, afterMs: errorMs };
    if (this.#load >= rejectAbove) return { error: this.#rejection, afterMs: FAIL_MS };
    const waitMs = perSecond ? this.#takeToken(perSecond) : 0;
    if (waitMs === 0) return undefined;
    if (!retryAfter) return { error: this.#error, afterMs: FAIL_MS };
    const headers = { 'retry-after': String(Math.ceil(waitMs / 1000)) };
    return { error: { message: 'call failed', status, headers }, afterMs: FAIL_MS };
  }

  /** 0 if the call is within the rate, or else the time until one would be. */
  #takeToken(perSecond: number): number {
    const { burst = 1, window, refusalsCount } = this.#service;
    const { now } = this.#timeline;
    if (!window) {
      this.#tokens = Math.min(perSecond * burst, this.#tokens + ((now - this.#filledAt) * perSecond) / 1000);
      this.#filledAt = now;
    } else if (this.#window !== Math.floor(now / 1000 / window)) {
      this.#window = Math.floor(now / 1000 / window);
      this.#tokens = perSecond * window;
    }
    if (this.#tokens >= 1) {
      this.#tokens--;
      return 0;
    }
    if (refusalsCount) this.#tokens = Math.max(-perSecond * burst, this.#tokens - 1);
    return window ? (this.#window + 1) * window * 1000 - now : (1000 * (1 - this.#tokens)) / perSecond;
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
      const workMs = (ownMs * slowdown(service, load)) / spentInLine;
      this.#timeline.after(withPauses(this.#timeline.now, workMs, service.pause), () => {
        this.#busy--;
        finish();
        this.#serve();
      });
    }
  }
}
