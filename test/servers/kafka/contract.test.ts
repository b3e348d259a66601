import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { createProducer, createTopic, produce, startKafka, withAdmin } from '../../../servers/kafka.ts';
import { clientOptions, loadConfluent } from '../../../servers/kafka-clients.ts';
import { createController } from '../../../src/index.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';
import { FULL } from '../../support/full.ts';

let broker;
let controllers = [];
beforeAll(async () => {
  broker = await startKafka({
    'offset.metadata.max.bytes': 1024,
    'group.consumer.heartbeat.interval.ms': 200,
    'group.consumer.min.heartbeat.interval.ms': 200,
  });
});
afterEach(async () => {
  await Promise.all(controllers.map((controller) => controller.close({ timeoutMs: 0 })));
  controllers = [];
});
afterAll(() => broker?.stop());

const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);
const keyed = (length, keys, from = 0) => range(length, from).map((n) => ({ key: `k${n % keys}`, value: String(n) }));
const numberOf = (record) => Number(record.value);
const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
const untilAborted = (task) => new Promise((_, reject) => task.signal.addEventListener('abort', reject));

async function topicOf(messages, partitions = 1, settings = {}) {
  const topic = await createTopic(broker.address, partitions, settings);
  await produce(broker.address, topic, messages);
  return topic;
}

const commitOf = (topic) =>
  withAdmin(broker.address, async (admin) => {
    const [{ partitions }] = await admin.fetchOffsets({ groupId: topic, topics: [topic] });
    return { offset: Number(partitions[0].offset), metadata: (partitions[0].metadata ?? '').replace('\0', '') };
  });

/** Each instance has a controller of its own, as it would in its own process. */
async function start(client, topic, options, clientSettings) {
  const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const [warnings, decisions, settled] = [[], [], []];
  controller.on('notice', ({ message }) => settled.push(message));
  controller.on('warning', ({ code }) => warnings.push(code));
  controller.on('decision', (decision) => decisions.push(decision));
  controllers.push(controller);
  const connection = await clientOptions(client, broker.address, clientSettings);
  const common = { controller, groupId: topic, topics: [topic], commitIntervalMs: 100, maxMetadataBytes: 1024 };
  return { ...consumeKafka({ ...connection, ...common, ...options }), warnings, decisions, settled };
}

describe.each(['kafkajs', 'confluent'])('%s', (client) => {
  test('gives records one shape', async () => {
    const headers = { one: 'a', two: ['b', 'c'] };
    const topic = await topicOf([{ key: Buffer.from([0, 255]), value: 'é', headers }, { value: null }]);
    const seen = [];
    await start(client, topic, {
      topics: [new RegExp(topic.slice(2, -1))],
      handler: (record) => void seen.push(record),
    });
    await expect.poll(() => seen.length).toBe(2);
    const common = { topic, partition: 0, timestamp: expect.any(Number) };
    const bytes = (text) => Buffer.from(text);
    expect(seen).toEqual([
      {
        ...common,
        offset: 0,
        key: bytes([0, 255]),
        value: bytes('é'),
        headers: { one: bytes('a'), two: [bytes('b'), bytes('c')] },
      },
      { ...common, offset: 1, key: null, value: null, headers: {} },
    ]);
  });

  test('runs one partition wide and each key in order, through pauses', async () => {
    const topic = await topicOf(keyed(4000, 50));
    const [seen, busy] = [new Map(), new Set()];
    let [widest, overlaps] = [0, 0];
    async function handler(record) {
      const key = String(record.key);
      if (busy.has(key)) overlaps++;
      widest = Math.max(widest, busy.add(key).size);
      await sleep(record.offset % 3);
      seen.set(key, [...(seen.get(key) ?? []), record.offset]);
      busy.delete(key);
    }
    const config = client === 'kafkajs' ? { maxBytesPerPartition: 2000 } : {};
    const consumer = await start(client, topic, { handler, maxBufferedRecords: 100 }, { config });
    await expect.poll(() => commitOf(topic)).toEqual({ offset: 4000, metadata: '' });
    for (const key of range(50)) expect(seen.get(`k${key}`)).toEqual(range(80).map((n) => n * 50 + key));
    expect({ widest, overlaps }).toEqual({ widest: 16, overlaps: 0 });
    expect(await consumer.close()).toEqual({ running: 0, waiting: 0 });
    expect(consumer.warnings).toEqual([]);
  });

  test('hands what finished beyond the offset to the other client', async () => {
    const topic = await topicOf(keyed(300, 10));
    const [before, after] = [[], []];
    const first = await start(client, topic, {
      handler: (record, task) => (record.offset === 13 ? untilAborted(task) : void before.push(record.offset)),
    });
    await expect.poll(() => before.length).toBe(271);
    expect(await first.close({ timeoutMs: 0 })).toEqual({ running: 1, waiting: 0 });
    expect(await commitOf(topic)).toEqual({ offset: 13, metadata: expect.stringMatching(/^flyball1:/) });

    const other = client === 'kafkajs' ? 'confluent' : 'kafkajs';
    await start(other, topic, { handler: ({ offset }) => void after.push(offset) });
    await expect.poll(() => commitOf(topic)).toEqual({ offset: 300, metadata: '' });
    expect(after).toEqual(range(29).map((n) => 13 + 10 * n));
  });

  test('stays in the group while a handler hangs and the buffer is full', async () => {
    const topic = await topicOf(keyed(2000, 1));
    const seen = [];
    let release;
    const hang = new Promise((resolve) => (release = resolve));
    const handler = ({ offset }) => (seen.push(offset) === 1 ? hang : undefined);
    const config = client === 'confluent' ? { 'max.poll.interval.ms': 5000 } : {};
    const consumer = await start(client, topic, { handler, maxBufferedRecords: 50 }, { sessionMs: 5000, config });
    await expect.poll(() => consumer.snapshot().partitions[0]?.paused).toBe(true);
    // Only time can show that the session does not run out.
    await sleep(6500);
    release();
    await expect.poll(async () => (await commitOf(topic)).offset).toBe(2000);
    expect(seen).toEqual(range(2000));
  });

  test('passes aborted records and commits past trailing transaction markers', async () => {
    const topic = await topicOf([]);
    const seen = [];
    await start(client, topic, { ordering: 'partition', handler: (record) => void seen.push(numberOf(record)) });
    const producer = createProducer(broker.address, {
      transactionalId: topic,
      idempotent: true,
      maxInFlightRequests: 1,
    });
    await producer.connect();
    for (const [index, ending] of ['commit', 'abort', 'commit', 'abort'].entries()) {
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: keyed(5, 5, index * 5) });
      await transaction[ending]();
    }
    await producer.disconnect();
    await expect.poll(() => commitOf(topic)).toEqual({ offset: 24, metadata: '' });
    expect(seen).toEqual([...range(5), ...range(5, 10)]);
  });

  test('goes on when an unfinished record has left the log', async () => {
    const topic = await topicOf(keyed(100, 100));
    const seen = [];
    const handler = ({ offset }, task) => (offset % 40 === 10 ? untilAborted(task) : void seen.push(offset));
    const first = await start(client, topic, { handler });
    await expect.poll(() => seen.length).toBe(97);
    await first.close({ timeoutMs: 0 });
    const partitions = [{ partition: 0, offset: '30' }];
    await withAdmin(broker.address, async (admin) => {
      await admin.fetchTopicOffsets(topic);
      await admin.deleteTopicRecords({ topic, partitions });
    });

    const after = [];
    await start(client, topic, { handler: ({ offset }) => void after.push(offset) });
    await expect.poll(() => commitOf(topic)).toEqual({ offset: 100, metadata: '' });
    expect(sorted(after)).toEqual([50, 90]);
  });

  test('starts at the end if told to', async () => {
    const topic = await topicOf(keyed(10, 10));
    const seen = [];
    const consumer = await start(client, topic, {
      fromBeginning: false,
      handler: ({ offset }) => void seen.push(offset),
    });
    await expect.poll(() => consumer.snapshot().partitions.length).toBe(1);
    await expect.poll(() => produce(broker.address, topic, keyed(1, 1)).then(() => seen.length)).toBeGreaterThan(0);
    expect(seen[0]).toBeGreaterThanOrEqual(10);
  });

  test('says so when the broker refuses a commit', async () => {
    const topic = await topicOf(keyed(7000, 2));
    const handler = ({ offset }, task) => (offset === 0 ? untilAborted(task) : undefined);
    const consumer = await start(client, topic, { handler, maxMetadataBytes: 4096 });
    await expect.poll(() => consumer.warnings).toContain('FLYBALL_COMMIT_FAILED');
  });

  test('fills the metadata to what the broker takes, and no further', async () => {
    const topic = await topicOf(keyed(7000, 2));
    const handler = ({ offset }, task) => (offset === 0 ? untilAborted(task) : undefined);
    const consumer = await start(client, topic, { handler });
    await expect.poll(async () => (await commitOf(topic)).metadata.length).toBe(1023);
    await consumer.close({ timeoutMs: 0 });
    expect(consumer.warnings).toEqual([]);
  });

  test('closes before it has joined', async () => {
    const consumer = await start(client, await topicOf([]), { handler() {} });
    expect(await consumer.close()).toEqual({ running: 0, waiting: 0 });
    await consumer.closed;
  });
});

test.each([
  ['kafkajs', {}],
  ['confluent', {}],
  ['confluent', { 'partition.assignment.strategy': 'cooperative-sticky' }],
  ['confluent', { 'group.protocol': 'consumer' }],
])('two enforce instances of %s %j ramp and survive a rebalance', async (client, config) => {
  const topic = await topicOf([], 4);
  const counts = new Map();
  async function handler(record) {
    await sleep(80 + (record.offset % 20));
    counts.set(numberOf(record), (counts.get(numberOf(record)) ?? 0) + 1);
  }
  let produced = 0;
  // Keeps a backlog for as long as it takes.
  const feedUntil = (condition) =>
    expect
      .poll(async () => {
        if (produced - counts.size < 1000)
          await produce(broker.address, topic, keyed(1000, 1000, (produced += 1000) - 1000));
        return condition();
      })
      .toBe(true);
  const options = { handler, mode: 'enforce', maxConcurrency: 64 };
  // The notice comes with the reset, so a limit that is high after it has been learned anew.
  const isWide = ({ snapshot, settled }, partitions) =>
    settled.at(-1)?.split(',').length === partitions && snapshot().limit > 20;
  const resets = ({ decisions }) => decisions.filter(({ reason }) => reason.includes('partitions changed')).length;

  const first = await start(client, topic, options, { config });
  await feedUntil(() => isWide(first, 4));
  const second = await start(client, topic, options, { config });
  await feedUntil(() => isWide(first, 2) && isWide(second, 2));
  await first.close();
  await feedUntil(() => resets(second) > 0 && isWide(second, 4));
  await expect.poll(() => counts.size).toBe(produced);
  await second.close();

  const repeats = [...counts.values()].reduce((sum, count) => sum + count - 1, 0);
  // kafkajs does not wait for running handlers, so each of three partings may repeat those.
  expect(repeats).toBeLessThanOrEqual(client === 'kafkajs' ? 3 * 64 : 0);
  expect([first.snapshot().inFlight, second.snapshot().inFlight]).toEqual([0, 0]);
});

test("refuses Confluent's KafkaJS-style API", async () => {
  const { KafkaJS } = await loadConfluent();
  const client = new KafkaJS.Kafka({ kafkaJS: { brokers: [broker.address] } });
  expect(() => consumeKafka({ client, groupId: 'g', topics: ['t'], handler() {} })).toThrow(/KafkaConsumer class/);
});

test.runIf(FULL)('consumers that start while the broker is down wait for it', async () => {
  const topic = await topicOf(keyed(1, 1));
  await broker.kill();
  const seen = new Set();
  const starting = ['kafkajs', 'confluent'].map((client) =>
    start(client, topic, { groupId: client, handler: () => void seen.add(client) }),
  );
  await Promise.all(starting);
  // Long enough for a first attempt to fail.
  await sleep(4000);
  await broker.restart();
  await expect.poll(() => seen.size).toBe(2);
});
