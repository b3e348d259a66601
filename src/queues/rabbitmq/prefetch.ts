import type { Lane } from '../../core/index.ts';
import { messageOf } from '../../support/errors.ts';
import type { RabbitJob } from './job.ts';
import { MOST_PREFETCH, type RabbitOptions } from './options.ts';

/** A broker tells its `consumer_max_per_channel` only once a channel passes it. */
const ASSUMED_MAX_PER_CHANNEL = 10;
/** RabbitMQ's own `consumer_timeout`. A broker tells of another only once a delivery has passed it. */
const USUAL_TIMEOUT_MS = 1_800_000;
/** Twice the prefetch makes a message wait twice as long, and it goes back at half of the timeout. */
const BRIEF_PART = 1 / 4;

/** Says how many messages and consumers to ask of the broker. */
export class Prefetch {
  mostConsumers = ASSUMED_MAX_PER_CHANNEL - 1;
  timeoutMs: number;
  /** True if the user's options allow only one consumer. */
  readonly isSingle: boolean;
  readonly #given: number | undefined;
  readonly #lane: () => Lane;
  #firstLimit: number | undefined = undefined;
  /** Lowered whenever messages have waited here until their timeout. */
  #most = MOST_PREFETCH;
  /** Messages in a row that were here only briefly, since `#most` last changed. */
  #brief = 0;

  constructor(options: RabbitOptions, lane: () => Lane) {
    this.#given = options.prefetch;
    this.#lane = lane;
    this.isSingle = options.prefetch !== undefined || options.exclusive === true;
    this.timeoutMs = Number(options.arguments?.['x-consumer-timeout'] ?? USUAL_TIMEOUT_MS);
  }

  get first(): number {
    return Math.min(this.#most, this.#wanted());
  }

  /** Each time that a message waits here in vain, a quorum queue counts a delivery. */
  cut(returned: readonly RabbitJob[]): void {
    const waited = returned.find(({ hasRun }) => !hasRun);
    if (waited === undefined) return;
    const half = Math.ceil(waited.delivery.consumer.prefetch / 2);
    this.#most = Math.max(1, Math.min(this.#most, half, this.#lane().limit));
    this.#brief = 0;
  }

  /** Undoes a cut by steps. True if it has, which takes a new consumer: so it waits until the old one `isFull`. */
  recover({ arrivedAt, startedAt = Infinity, delivery }: RabbitJob, isFull: boolean): boolean {
    if (this.#most >= this.#wanted() || delivery.consumer.prefetch > this.#most) return false;
    const { clock, limit } = this.#lane();
    // Within the limit, no message waits for another's run.
    const heldUntil = this.#most < limit ? startedAt : Math.max(startedAt, clock.now());
    this.#brief = heldUntil - arrivedAt < BRIEF_PART * this.timeoutMs ? this.#brief + 1 : 0;
    if (this.#brief <= 2 * this.#most || !isFull) return false;
    this.#most = Math.min(2 * this.#most, this.#most < limit ? limit : MOST_PREFETCH);
    this.#brief = 0;
    return true;
  }

  /** Takes the cause of a channel's end, which may name the consumer timeout. */
  ended(lost: readonly RabbitJob[], cause: unknown): void {
    const timeoutMs = /Timeout value used: (\d+) ms/.exec(messageOf(cause))?.[1];
    if (timeoutMs === undefined) return;
    this.timeoutMs = Number(timeoutMs);
    this.cut(lost);
  }

  useFewerConsumers(refusal: unknown): void {
    const maxPerChannel = Number(/maximum \((\d+)\)/.exec(messageOf(refusal))?.[1] ?? 1);
    // If it kept within that bound already, `setup` has started consumers too, and there is no telling how many.
    this.mostConsumers = maxPerChannel > this.mostConsumers ? 1 : maxPerChannel - 1;
  }

  /** One consumer starts with the whole limit, as it would without flyball, since a queue may serve no other. */
  #wanted(): number {
    const { mode, limit, settings } = this.#lane();
    this.#firstLimit ??= limit;
    const adaptive = this.isSingle ? settings.max : Math.max(limit, this.#firstLimit);
    return this.#given ?? (mode === 'enforce' ? adaptive : limit);
  }
}
