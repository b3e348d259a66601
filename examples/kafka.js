// Runs 5,000 orders from one partition in parallel, in order for each customer, with no concurrency given.
// It makes a topic named example-orders-TIME, and deletes it at the end.
//
//   KAFKA_BROKER=localhost:9092 node examples/kafka.js
import { setTimeout as sleep } from 'node:timers/promises';
import { defaultController } from 'flyball';
import { consumeKafka } from 'flyball/kafka';
import kafkajs from 'kafkajs';

const ORDERS = 5000;
if (!process.env.KAFKA_BROKER) {
  console.error('Set KAFKA_BROKER to a broker, such as localhost:9092.');
  process.exit(1);
}

const kafka = new kafkajs.Kafka({ brokers: [process.env.KAFKA_BROKER], logLevel: kafkajs.logLevel.NOTHING });
const topic = `example-orders-${Date.now()}`;
const admin = kafka.admin();
const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
await Promise.all([admin.connect(), producer.connect()]);
await admin.createTopics({ topics: [{ topic, numPartitions: 1 }], waitForLeaders: false });
const messages = Array.from({ length: ORDERS }, (_, order) => ({ key: `customer-${order % 500}`, value: `${order}` }));
await producer.send({ topic, messages });
await producer.disconnect();

defaultController().on('decision', ({ from, to, reason }) => {
  if (from !== to) console.log(`${from} -> ${to}: ${reason}`);
});

const startedAt = Date.now();
let charged = 0;
const consumer = consumeKafka({
  client: kafka,
  groupId: topic,
  topics: [topic],
  mode: 'enforce',
  async handler() {
    await sleep(50);
    if (++charged === ORDERS) void consumer.close();
  },
});

await consumer.closed;
console.log(`${charged} orders in ${(Date.now() - startedAt) / 1000} s. One at a time, they take ${ORDERS / 20} s.`);
await admin.deleteTopics({ topics: [topic] });
await admin.disconnect();
