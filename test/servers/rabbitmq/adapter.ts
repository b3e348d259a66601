import { consumeRabbit } from '../../../src/queues/rabbitmq/index.ts';

export function startWorker({ url, queue, once }, handle, lane) {
  // A classic queue counts no deliveries, so two attempts are all that can be told apart.
  const requeue = once ? ({ fields }) => !fields.redelivered : true;
  return consumeRabbit(url, queue, ({ content }) => handle(Number(content)), { requeue, ...lane });
}
