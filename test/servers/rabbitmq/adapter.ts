import { connect } from 'amqplib';
import { consumeRabbit } from '../../../src/queues/rabbitmq/index.ts';

// A classic queue counts no deliveries, so two attempts are all that can be told apart.
const requeueFor = (attempts) => (attempts === 2 ? ({ fields }) => !fields.redelivered : () => attempts !== 1);

export function startWorker({ url, queue, attempts }, handle, lane) {
  const requeue = requeueFor(attempts);
  return consumeRabbit(url, queue, ({ content }) => handle(Number(content)), { requeue, ...lane });
}

export async function startNative({ url, queue, attempts }, handle, { concurrency }) {
  const connection = await connect(url, { noDelay: true });
  const channel = await connection.createChannel();
  let isOpen = true;
  await channel.prefetch(concurrency);
  await channel.consume(queue, (message) =>
    handle(Number(message.content)).then(
      () => isOpen && channel.ack(message),
      () => isOpen && channel.nack(message, false, requeueFor(attempts)(message)),
    ),
  );
  return { close: () => isOpen && ((isOpen = false), connection.close()) };
}
