import { type Channel, type ChannelModel, connect } from 'amqplib';
import type { RabbitConnection } from './options.ts';

/** Opens channels on a connection that was lent, or on one of its own that it opens again whenever it is lost. */
export class Broker {
  readonly #connection: RabbitConnection;
  readonly #socketOptions: object | undefined;
  #own: { readonly model: Promise<ChannelModel>; readonly socket: AbortController } | undefined = undefined;
  #closed = false;

  constructor(connection: RabbitConnection, socketOptions: object | undefined) {
    this.#connection = connection;
    this.#socketOptions = socketOptions;
  }

  async openChannel(): Promise<Channel> {
    if (this.#closed) throw new Error('the consumer is closed');
    const connection = this.#connection;
    const isLent = typeof connection === 'object' && 'createChannel' in connection;
    const channel = await (isLent ? connection : await this.#connect(connection)).createChannel();
    // An error that nobody hears would end the process. A `close` follows each.
    channel.on('error', () => {});
    return channel;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#own?.model.then((model) => model.close()).catch(() => {});
  }

  cutOff(): void {
    this.#closed = true;
    this.#own?.socket.abort();
  }

  #connect(address: Parameters<typeof connect>[0]): Promise<ChannelModel> {
    if (this.#own) return this.#own.model;
    const socket = new AbortController();
    const forget = (): void => {
      if (this.#own?.socket === socket) this.#own = undefined;
      socket.abort();
    };
    // Without `noDelay`, an ack can wait 40 ms for the kernel. The timeout ends a handshake that gets no answer.
    const model = connect(address, {
      noDelay: true,
      timeout: 20_000,
      ...this.#socketOptions,
      signal: socket.signal,
    } as object);
    model.then((opened) => opened.on('error', () => {}).once('close', forget), forget);
    this.#own = { model, socket };
    return model;
  }
}
