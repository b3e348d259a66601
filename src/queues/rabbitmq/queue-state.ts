import type { Channel, ConsumeMessage, Options } from 'amqplib';
import { messageOf } from '../../support/errors.ts';
import type { Broker } from './broker.ts';
import type { Session } from './session.ts';

/** How a broker refuses a declaration that differs from its queue. */
const DIFFERENCE = /inequivalent arg '(x-[^']+)'.* but current is (?:the value )?'(.*?)'(?: of type '(\w+)')?/;

/** One is for a close. The other is for a message on its way to a replica that steps aside, which the broker takes back. */
const SPARE_DELIVERIES = 2;

/** What the broker shows of a queue: by its counts, and by the declarations that it refuses. */
export class QueueState {
  /** At the last reading. */
  hasOthers = false;
  readonly #broker: Broker;
  readonly #queue: string;
  /** A reading that fails closes its channel, so readings have their own. */
  #spare: Promise<Channel> | undefined = undefined;
  #isEmpty = false;
  #deliveryLimit: number | undefined = undefined;
  #hasAskedLimit = false;
  /** Learned with the delivery limit. Until then no message goes back, whoever else consumes. */
  #isQuorum = true;

  constructor(broker: Broker, queue: string) {
    this.#broker = broker;
    this.#queue = queue;
  }

  /**
   * Infinity if the queue was declared with none. Reading it puts refusals in the broker's log, so that waits until it is
   * first needed, and it is unknown for a moment then.
   */
  get deliveryLimit(): number | undefined {
    if (this.#hasAskedLimit) return this.#deliveryLimit;
    this.#hasAskedLimit = true;
    this.#readArguments({ 'x-queue-type': 'classic' }).then(
      ({ 'x-queue-type': type, 'x-delivery-limit': limit }) => {
        this.#isQuorum = type === 'quorum' || limit !== undefined;
        this.#deliveryLimit = Number(limit) >= 0 ? Number(limit) : Infinity;
      },
      () => (this.#hasAskedLimit = false),
    );
    return undefined;
  }

  /** Resolves to the number of messages that wait. */
  async read(session: Session): Promise<number> {
    const spare = (this.#spare ??= this.#broker.openChannel());
    try {
      const hasOthers = session.beginCount(this.#isQuorum);
      const { messageCount, consumerCount } = await (await spare).checkQueue(this.#queue);
      this.hasOthers = hasOthers(consumerCount) ?? this.hasOthers;
      this.#isEmpty = messageCount === 0;
      return messageCount;
    } catch (error) {
      if (this.#spare === spare) this.#spare = undefined;
      throw error;
    }
  }

  /**
   * A quorum queue counts each return toward its delivery limit. A policy may set a limit that cannot be read, so
   * a message goes back a second time only when the others have room for it, and no third.
   */
  mayTakeBack({ properties }: ConsumeMessage): boolean {
    const most = Math.min(this.#isEmpty ? 2 : 1, (this.deliveryLimit ?? 0) - SPARE_DELIVERIES);
    return (properties.headers?.['x-delivery-count'] ?? 0) < most;
  }

  /** True unless the queue may be one that is deleted with its last consumer. */
  async outlivesConsumers(): Promise<boolean> {
    const refusal = await this.#refusalOf({ autoDelete: true }).catch(() => '');
    return refusal.includes("inequivalent arg 'auto_delete'");
  }

  async close(): Promise<void> {
    await this.#spare?.then((channel) => channel.close()).catch(() => {});
  }

  /** A refusal names only the first argument that differs, so the guess is corrected one at a time. */
  async #readArguments(guess: Record<string, unknown>): Promise<Record<string, unknown>> {
    const [, name, text, type = 'longstr'] = DIFFERENCE.exec(await this.#refusalOf({ arguments: guess })) ?? [];
    const value = type === 'longstr' ? text : Number(text);
    if (name === undefined || Object.is(guess[name], value)) return guess;
    const better = { ...guess, [name]: value };
    return name === 'x-delivery-limit' ? better : this.#readArguments(better);
  }

  /** AMQP cannot read how a queue was declared, but a broker says so when it refuses a declaration that differs. */
  async #refusalOf(declaration: Options.AssertQueue): Promise<string> {
    const channel = await this.#broker.openChannel();
    await channel.checkQueue(this.#queue);
    const declared = channel.assertQueue(this.#queue, { durable: true, ...declaration });
    return declared.then(() => channel.close().then(() => ''), messageOf);
  }
}
