import type { Channel, ConsumeMessage } from 'amqplib';

/** From RabbitMQ 4.3, only a reject counts toward a quorum queue's delivery limit. */
export type Settlement = 'ack' | `${'nack' | 'reject'} and ${'requeue' | 'drop'}`;

/** Sends a channel's settlements. Acks of one turn go as one frame where they can, since each frame costs a write. */
export class Settlements {
  readonly #channel: Channel;
  #acks: ConsumeMessage[] = [];
  #count = 0;
  #highest = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  /** Once for each message. */
  add(message: ConsumeMessage, how: Settlement): void {
    this.#count++;
    this.#highest = Math.max(this.#highest, message.fields.deliveryTag);
    const requeue = how.endsWith('requeue');
    if (how.startsWith('nack')) unlessClosing(() => this.#channel.nack(message, false, requeue));
    else if (how !== 'ack') unlessClosing(() => this.#channel.reject(message, requeue));
    else if (this.#acks.push(message) === 1) process.nextTick(() => this.flush());
  }

  flush(): void {
    const acks = this.#acks;
    this.#acks = [];
    // A channel numbers its deliveries from 1. If none above the count is settled, all up to it are.
    const last = acks.find(({ fields }) => fields.deliveryTag === this.#count);
    unlessClosing(() => {
      if (last && this.#highest === this.#count) this.#channel.ack(last, true);
      else for (const message of acks) this.#channel.ack(message);
    });
  }
}

function unlessClosing(send: () => void): void {
  try {
    send();
  } catch {
    // The channel is closing, and the broker requeues what was not settled.
  }
}
