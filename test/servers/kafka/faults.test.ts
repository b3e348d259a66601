import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createTopic, produce, startKafka } from '../../../servers/kafka.ts';
import { CLIENTS, clientOptions } from '../../../servers/kafka-clients.ts';
import { createController } from '../../../src/index.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';
import { systemClock } from '../../../src/support/clock.ts';
import { FULL } from '../../support/full.ts';
import { httpError } from '../../support/world.ts';
import { startProgram } from '../support.ts';
import { startFront } from './front.ts';
import { consumeNumbers } from './ledger.ts';

let broker;
beforeAll(async () => {
  broker = await startKafka();
});
afterAll(() => broker?.stop());

const numbered = (length) => Array.from({ length }, (_, n) => ({ key: `k${n}`, value: `record-${n}` }));

async function topicOf(...batches) {
  const topic = await createTopic(broker.address);
  for (const batch of batches) await produce(broker.address, topic, batch);
  return topic;
}

async function start(client, topic, options, config) {
  const controller = createController();
  controller.on('warning', () => {});
  const connection = await clientOptions(client, broker.address, { config });
  const consumer = consumeKafka({
    ...connection,
    groupId: topic,
    topics: [topic],
    handler() {},
    ...options,
    controller,
  });
  onTestFinished(() => consumer.close({ timeoutMs: 0 }));
  return consumer;
}

test('what finished while the broker was frozen does not run again, even in another member', async () => {
  const groups = CLIENTS.flatMap((client) => [1, 3].map((members) => ({ client, members })));
  const ledgers = await Promise.all(
    groups.map(async ({ client, members }) => {
      const options = await clientOptions(client, broker.address, { sessionMs: 6000 });
      const ledger = await consumeNumbers(broker.address, 18_000, options, members);
      ledger.workMs = 100;
      return ledger;
    }),
  );
  await Promise.all(ledgers.map((ledger) => ledger.allAtWork()));
  await Promise.all(ledgers.map((ledger) => ledger.advances(500)));
  // Longer than the session.
  await sleep(10_000, broker.freeze()).then((thaw) => thaw());
  await Promise.all(ledgers.map((ledger, index) => ledger.endsInOrder(JSON.stringify(groups[index]))));
});

test('kafkajs is made to rejoin after it has gone on as no member', async () => {
  const { prototype } = createRequire(import.meta.url)('kafkajs/src/consumer/consumerGroup');
  const joins = vi.spyOn(prototype, 'joinAndSync');
  onTestFinished(() => joins.mockRestore());
  const options = await clientOptions('kafkajs', broker.address, { sessionMs: 6000 });
  const ledger = await consumeNumbers(broker.address, 12_000, options);
  await ledger.advances(100);
  // This is how a rejoin that fails leaves it.
  joins.mock.contexts[0].memberId = null;
  joins.mock.contexts[0].offsetManager.memberId = 'dropped';
  await expect.poll(() => joins.mock.calls.length).toBe(2);
  await ledger.endsInOrder('kafkajs');
});

const PROTOCOLS = [{ 'partition.assignment.strategy': 'cooperative-sticky' }, { 'group.protocol': 'consumer' }];

const STATIC = { 'group.instance.id': 'only' };

describe("Confluent's client is replaced", () => {
  /** Reads ten records. `recovers` adds ten more, and hurries the checks until they have been read. */
  async function reading(address, settings) {
    const topic = await topicOf(numbered(10));
    const options = await clientOptions('confluent', address, settings);
    const natives = [];
    let [skippedMs, handled] = [0, 0];
    class Watched extends options.client {
      constructor(config) {
        super(config);
        natives.push(this);
      }
    }
    const controller = createController({ clock: { ...systemClock, now: () => systemClock.now() + skippedMs } });
    const warnings = [];
    controller.on('warning', ({ message }) => warnings.push(message));
    const own = { client: Watched, controller, groupId: topic, topics: [topic], handler: () => handled++ };
    const consumer = consumeKafka({ ...options, ...own });
    onTestFinished(() => consumer.close({ timeoutMs: 0 }));
    await expect.poll(() => handled).toBe(10);
    const native = natives.at(-1);
    async function recovers() {
      await produce(broker.address, topic, numbered(10));
      // A warning from the join would otherwise hide the stall's, which has the same code.
      skippedMs += 60_000;
      await expect.poll(() => ((skippedMs += 2000), handled), { interval: 50 }).toBe(20);
    }
    return { topic, native, recovers, warnings };
  }

  test.each([{}, STATIC, ...(FULL ? [...PROTOCOLS, { ...STATIC, ...PROTOCOLS[1] }] : [])])(
    'if it has stopped fetching a partition (%j)',
    async (config) => {
      const { topic, native, recovers, warnings } = await reading(broker.address, { config });
      // No rejoin cures this.
      native.pause([{ topic, partition: 0 }]);
      native.resume = () => {};
      await recovers();
      expect(warnings.join()).toContain('a new client takes its place');
    },
  );

  test.runIf(FULL)('if it has been told that there are no brokers, and has forgotten them all', async () => {
    const front = await startFront(broker.address);
    const { topic, native, recovers } = await reading(front.address, { sessionMs: 2000 });
    const isAnswered = () =>
      new Promise((resolve) => native.getMetadata({ topic, timeout: 2000 }, (error) => resolve(!error)));
    // It takes a race in the client, which most such answers do not set off.
    for (let answers = 0; answers < 100 && (await isAnswered()); answers++) front.hidesBrokers = true;
    front.hidesBrokers = false;
    await recovers();
  });
});

test.each(CLIENTS)('%s dead-letters a poison record, and none for an outage', async (client) => {
  const topic = await topicOf(numbered(200));
  const [done, dead] = [new Set(), []];
  let calls = 0;
  async function handler({ offset }) {
    await sleep(offset % 7);
    if (++calls < 2000 || offset === 7) throw httpError(503);
    done.add(offset);
  }
  const retry = { attempts: 3, baseMs: 5, maxMs: 50 };
  await start(client, topic, { handler, retry, deadLetter: ({ offset }) => dead.push(offset) });
  await expect.poll(() => done.size).toBe(199);
  await expect.poll(() => produce(broker.address, topic, numbered(1)).then(() => dead)).toEqual([7]);
});

describe("an error that follows a record in one of Confluent's polls", () => {
  test('ends a consumer that another has fenced', async () => {
    const topic = await topicOf(numbered(20_000));
    const config = { 'group.instance.id': 'same' };
    const first = await start('confluent', topic, { handler: () => sleep(1) }, config);
    await expect.poll(() => first.snapshot().outcomes.success).toBeGreaterThan(0);
    await start('confluent', topic, {}, config);
    await expect(first.closed).rejects.toThrow(/fatal/i);
  });

  test('ends a consumer that would pass over damaged records', async () => {
    const topic = await topicOf(numbered(10), [{ value: 'damage me' }], numbered(10));
    const segment = join(broker.dataFolder, `${topic}-0`, `${'0'.repeat(20)}.log`);
    const bytes = readFileSync(segment);
    bytes.write('DAMAGED', bytes.indexOf('damage me'));
    writeFileSync(segment, bytes, { flag: 'r+' });
    const consumer = await start('confluent', topic, {}, { 'check.crcs': true });
    await expect(consumer.closed).rejects.toThrow(/bad message/i);
  });
});

describe('a close keeps to its time, and nothing keeps the process alive after it', () => {
  async function closeDuring(trouble) {
    // Confluent's addon holds the process while a commit is unanswered. An exit must still work.
    const exits = (client) => client === 'confluent' && trouble !== undefined;
    const topic = await topicOf(numbered(5000));
    const settings = (client) => ({
      client,
      address: broker.address,
      topic,
      groupId: `${topic}-${client}`,
      exits: exits(client),
    });
    const programs = await Promise.all(
      CLIENTS.map((client) => startProgram(new URL('closer.ts', import.meta.url), settings(client))),
    );
    await trouble?.();
    // The 12 s that this guards against leave room for a busy machine.
    for (const tookMs of await Promise.all(programs.map((program) => program.close())))
      expect(tookMs).toBeLessThan(3000);
  }

  test('with the broker well', () => closeDuring());
  test('with the broker frozen', () => closeDuring(() => sleep(1000, onTestFinished(broker.freeze()))));
  test.runIf(FULL)(
    "with the broker dead, when Confluent's client needs no exit if it has nothing to commit",
    async () => {
      const settings = { address: broker.address, topic: await topicOf(numbered(10)), records: 10 };
      const idler = await startProgram(new URL('idler.ts', import.meta.url), settings);
      await closeDuring(async () => {
        await broker.kill();
        await sleep(3000);
        await idler.close();
      });
    },
  );
});
