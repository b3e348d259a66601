// An ordinary amqplib handler that finds its own concurrency. It needs RabbitMQ, and `npm install amqplib`.
//
//   node examples/rabbitmq.js                  with RabbitMQ on 127.0.0.1:5672
//   AMQP_URL=amqp://127.0.0.1:5673 node examples/rabbitmq.js
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { consumeRabbit } from 'flyball/rabbitmq';

const MESSAGES = 500;
const url = process.env.AMQP_URL ?? 'amqp://127.0.0.1';
const connection = await connect(url, { noDelay: true });
const channel = await connection.createChannel();
const { queue } = await channel.assertQueue(`flyball-example-${randomUUID()}`);
for (let id = 0; id < MESSAGES; id++) channel.sendToQueue(queue, Buffer.from(`${id}`));

let processed = 0;
async function onMessage(message) {
  await sleep(100 + (Number(message.content) % 50));
  channel.ack(message);
  processed++;
}

// Was: await channel.prefetch(10); await channel.consume(queue, onMessage)
const consumer = consumeRabbit(url, queue, onMessage, {
  channel,
  concurrency: 10,
  maxConcurrency: 40,
  mode: 'enforce',
});

while (processed < MESSAGES) {
  await sleep(500);
  const { limit, waiting, boundBy } = consumer.snapshot();
  console.log(`${processed} processed, ${waiting} waiting, limit ${limit}, bound by ${boundBy}`);
}

await consumer.close();
await channel.deleteQueue(queue);
await connection.close();
