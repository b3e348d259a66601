import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { startRabbit } from '../../../servers/rabbitmq.ts';
import { npmPackage } from '../../../servers/support/index.ts';
import { createController } from '../../../src/index.ts';
import { consumeRabbit } from '../../../src/queues/rabbitmq/index.ts';
import { range } from '../../conformance/suite.ts';
import { FULL } from '../../support/full.ts';
import { httpError, never } from '../../support/world.ts';
import { steerable } from '../../worker/support.ts';
import { runExample } from '../support.ts';

const MOST_CONSUMERS = 10;

let server;
let serial = 0;
beforeAll(async () => {
  server = await startRabbit(`consumer_max_per_channel = ${MOST_CONSUMERS}`);
});
afterAll(() => server?.stop());

const send = (queue, count) =>
  server.withChannel((channel) => range(count).map((id) => channel.sendToQueue(queue, Buffer.from(`${id}`))));
const stateOf = (queue) => server.withChannel((channel) => channel.checkQueue(queue));

async function queueOf(count, type = 'classic', extra = {}, options = {}) {
  const queue = `queue-${serial++}`;
  const declared = { ...options, arguments: { 'x-queue-type': type, ...extra } };
  await server.withChannel((channel) => channel.assertQueue(queue, declared));
  await send(queue, count);
  return queue;
}

function consume({ onTestFinished }, queue, handler, options, connection = server.url) {
  const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const warnings = [];
  controller.on('warning', ({ code }) => warnings.push(code));
  const consumer = consumeRabbit(connection, queue, handler, { controller, ...options });
  onTestFinished(() => consumer.close({ timeoutMs: 0 }));
  return { ...consumer, warnings };
}

async function lend({ onTestFinished }, open = connect) {
  const connection = await open(server.url, { noDelay: true });
  onTestFinished(() => connection.close());
  return { connection, channel: await connection.createChannel() };
}

describe.concurrent.for(['classic', 'quorum'])('on a %s queue', (type) => {
  test.for(['fixed', 'enforce'])(
    'what is in flight follows the limit in %s mode, with no redelivery',
    async (mode, context) => {
      const { expect } = context;
      const queue = await queueOf(3000, type);
      const law = steerable(6);
      const seen = [];
      let [ended, gate] = [0, Promise.resolve()];
      const handler = async (message) => {
        seen.push(message);
        await sleep(5);
        await gate;
        ended++;
      };
      const consumer = consume(context, queue, handler, {
        mode,
        concurrency: 6,
        ...(mode === 'enforce' && { law: law.law }),
      });
      for (const limit of [6, 2, 20, 3, 12, 1, 30]) {
        if (mode === 'fixed') consumer.update({ concurrency: limit });
        law.limit = limit;
        const until = ended + 80;
        await expect.poll(() => ended).toBeGreaterThan(until);
        let open;
        gate = new Promise((resolve) => (open = resolve));
        const unacked = async () => 3000 - (await stateOf(queue)).messageCount - ended;
        await expect.poll(async () => [consumer.snapshot().inFlight, await unacked()]).toEqual([limit, limit]);
        open();
      }
      await expect.poll(() => ended).toBe(3000);
      expect([seen.length, seen.filter(({ fields }) => fields.redelivered), consumer.warnings]).toEqual([3000, [], []]);
    },
  );

  test.for([{ concurrency: 20 }, { concurrency: 3, prefetch: 50 }])(
    'handlers start in the order of delivery, with %o',
    async (options, context) => {
      const seen = [];
      const handler = ({ fields }) => (seen.push(fields.deliveryTag - 1) % 3 ? undefined : sleep(2));
      consume(context, await queueOf(500, type), handler, options);
      await context.expect.poll(() => seen).toHaveLength(500);
      context.expect(seen).toEqual(range(500));
    },
  );

  test("a limit far above the broker's consumer_max_per_channel leaves a lent connection open", async (context) => {
    const { expect } = context;
    const { connection, channel } = await lend(context);
    const queue = await queueOf(12_000, type);
    const law = steerable(4);
    const levels = [];
    const handler = ({ fields }) => (levels.push(fields.redelivered || consumer.snapshot().inFlight), sleep(100));
    const options = { mode: 'enforce', concurrency: 4, law: law.law, maxConcurrency: 200 };
    const consumer = consume(context, queue, handler, options, connection);
    for (const limit of [...range(20).map((step) => 5 + step), 200, 150, 160, 30, 90]) {
      law.limit = limit;
      const until = levels.length + 2 * limit;
      await expect.poll(() => levels.length > until && Math.max(...levels.slice(-limit))).toBe(limit);
    }
    const unacked = async () => 12_000 - (await channel.checkQueue(queue)).messageCount - levels.length;
    await expect.poll(unacked).toBeLessThanOrEqual(0);
    expect([levels.includes(true), consumer.warnings]).toEqual([false, []]);
  });

  test('a failing message does not spin', async (context) => {
    const times = [];
    const handler = () => (times.push(performance.now()), Promise.reject(new Error('no')));
    consume(context, await queueOf(1, type), handler, { requeueDelayMs: 300 });
    await context.expect.poll(() => times.length).toBeGreaterThan(4);
    context.expect(times[4] - times[1]).toBeGreaterThan(3 * 290);
  });

  test('it consumes again after the broker has cancelled it', async (context) => {
    const queue = await queueOf(3, type);
    const setup = (channel) => channel.assertQueue(queue, { arguments: { 'x-queue-type': type } });
    let count = 0;
    consume(context, queue, () => count++, { setup, mode: 'enforce' });
    await context.expect.poll(() => count).toBe(3);
    await server.withChannel((channel) => channel.deleteQueue(queue));
    await context.expect.poll(async () => (await stateOf(queue)).consumerCount).toBeGreaterThan(0);
    await send(queue, 5);
    await context.expect.poll(() => count).toBeGreaterThanOrEqual(8);
  });

  test.for([
    [undefined, 5],
    [10, 8],
  ])('a single active consumer with prefetch %s comes back from a cut to %i', async ([prefetch, most], context) => {
    const { expect } = context;
    const queue = await queueOf(3000, type, { 'x-single-active-consumer': true });
    const law = steerable(5);
    const levels = [];
    const handler = ({ fields }) => (levels.push(fields.redelivered || consumer.snapshot().inFlight), sleep(100));
    const consumer = consume(context, queue, handler, { mode: 'enforce', concurrency: 5, law: law.law, prefetch });
    for (const limit of [5, 2, 8]) {
      law.limit = limit;
      const until = levels.length + 30;
      await expect.poll(() => levels.length > until && Math.max(...levels.slice(-8))).toBe(Math.min(limit, most));
    }
    expect(levels).not.toContain(true);
    await expect.poll(() => consumer.warnings).toEqual(prefetch ? [] : ['FLYBALL_RABBIT_ONE_CONSUMER']);
  });
});

describe.concurrent('the consumer', () => {
  test.for(FULL ? ['0.10.7', '1.0.7', 'ours'] : ['ours'])(
    'settles once what a handler settles, on amqplib %s',
    async (version, context) => {
      const old = version !== 'ours' && createRequire(import.meta.url)(await npmPackage('amqplib', version));
      const { connection, channel } = await lend(context, old.connect);
      const queue = await queueOf(30);
      const seen = [];
      const onMessage = (message) => {
        const id = Number(message.content);
        seen.push(id);
        setTimeout(() => {
          if (id === 1 && !message.fields.redelivered) channel.nack(message);
          if (id === 2) channel.reject(message, false);
          channel.ack(message);
          channel.ack(message);
        }, 20);
      };
      const consumer = consume(context, queue, onMessage, { channel, mode: 'enforce' }, connection);
      await context.expect.poll(() => consumer.snapshot().outcomes).toMatchObject({ success: 29, failure: 2 });
      await consumer.close();
      context.expect([seen.length, consumer.warnings]).toEqual([31, []]);
      context.expect(await channel.checkQueue(queue)).toMatchObject({ messageCount: 0, consumerCount: 0 });
    },
  );

  test('survives a channel that the broker closes, and aborts what ran on it', async (context) => {
    const queue = await queueOf(10);
    const [channels, done] = [[], new Set()];
    const handler = ({ content }, { signal }) =>
      channels.length === 1 ? sleep(600_000, undefined, { signal }) : done.add(`${content}`);
    const consumer = consume(context, queue, handler, { concurrency: 3, setup: (channel) => channels.push(channel) });
    await context.expect.poll(() => consumer.snapshot().inFlight).toBe(3);
    await channels[0].checkQueue('missing').catch(() => {});
    await context.expect.poll(() => done.size).toBe(10);
    context.expect(consumer.warnings).toContain('FLYBALL_LEASE_LOST');
  });

  test('keeps to one consumer once the broker has refused more', async (context) => {
    const queue = await queueOf(3000);
    const law = steerable(20);
    const [channels, done] = [[], new Set()];
    const handler = ({ content }) => sleep(50).then(() => done.add(`${content}`));
    // Consumers of its own leave the channel fewer places than flyball needs.
    const other = await queueOf(0);
    const setup = (channel) => {
      channels.push(channel);
      return Promise.all(range(MOST_CONSUMERS - 1).map(() => channel.consume(other, () => {})));
    };
    const consumer = consume(context, queue, handler, { mode: 'enforce', concurrency: 20, law: law.law, setup });
    await context.expect.poll(() => done.size).toBeGreaterThan(0);
    law.limit = 2 * MOST_CONSUMERS;
    await context.expect.poll(() => done.size).toBe(3000);
    context.expect(channels).toHaveLength(2);
    context.expect(consumer.warnings).toContain('FLYBALL_RABBIT_ONE_CONSUMER');
  });

  test('a close does not wait out the delay of a requeue', async (context) => {
    const queue = await queueOf(1);
    const consumer = consume(context, queue, () => Promise.reject(new Error('no')), { requeueDelayMs: 3_600_000 });
    await context.expect.poll(() => consumer.snapshot().outcomes.failure).toBe(2);
    context.expect([await consumer.close(), consumer.warnings]).toEqual([{ running: 0, waiting: 0 }, []]);
    context.expect(await stateOf(queue)).toMatchObject({ messageCount: 1 });
  });

  test('never leaves an auto-delete queue without a consumer', async (context) => {
    const queue = await queueOf(40, 'classic', {}, { autoDelete: true });
    let count = 0;
    const consumer = consume(context, queue, () => sleep(50).then(() => count++), { concurrency: 8, rate: 40 });
    await context.expect.poll(() => count).toBeGreaterThan(4);
    consumer.update({ concurrency: 1 });
    consumer.pause();
    await sleep(1000);
    consumer.resume();
    await context.expect.poll(() => count).toBe(40);
  });

  test("handles each of a stream's messages once", async (context) => {
    const queue = await queueOf(20, 'stream');
    const seen = [];
    const options = { mode: 'enforce', arguments: { 'x-stream-offset': 'first' } };
    const consumer = consume(context, queue, ({ content }) => (seen.push(Number(content)), sleep(20)), options);
    await context.expect.poll(() => consumer.snapshot().outcomes.success).toBe(20);
    context.expect([seen, consumer.warnings]).toEqual([range(20), ['FLYBALL_RABBIT_ONE_CONSUMER']]);
  });

  test.for([undefined, 'first'])(
    'goes on where it was in a stream read from %s, after its channel is lost',
    async (from, context) => {
      const queue = await queueOf(0, 'stream');
      const [channels, done] = [[], []];
      let [threw, open] = [false, Promise.resolve()];
      const handler = ({ content }) => {
        if (`${content}` === '2' && !threw) throw (threw = new Error('Only once.'));
        done.push(Number(content));
      };
      const publish = (ids) =>
        server.withChannel((channel) => ids.map((id) => channel.sendToQueue(queue, Buffer.from(`${id}`))));
      const setup = (channel) => (channels.push(channel), open);
      consume(context, queue, handler, { setup, arguments: from && { 'x-stream-offset': from } });
      await context.expect.poll(() => channels).toHaveLength(1);
      // A stream does not say how many read it.
      await sleep(1000);
      await publish(range(5));
      await context.expect.poll(() => done).toHaveLength(4);
      open = channels[0].checkQueue('missing').catch(() => publish([5, 6, 7, 8, 9]));
      await context.expect.poll(() => done).toHaveLength(10);
      context.expect(done.toSorted((a, b) => a - b)).toEqual(range(10));
    },
  );

  test.for([
    [undefined, 'loses its channel'],
    ['next', 'pauses'],
  ])('skips nothing in a stream read from %s that %s before its first message', async ([from, how], context) => {
    const queue = await queueOf(3, 'stream');
    await sleep(2000);
    const [channels, done] = [[], []];
    let open;
    const setup = (channel) => (channels.push(channel), open);
    const options = { setup, arguments: from && { 'x-stream-offset': from } };
    const consumer = consume(context, queue, ({ content }) => done.push(Number(content)), options);
    await context.expect.poll(() => channels).toHaveLength(1);
    await sleep(1000);
    if (how === 'pauses') {
      consumer.pause();
      await sleep(500).then(() => send(queue, 5));
      consumer.resume();
    } else open = channels[0].checkQueue('missing').catch(() => send(queue, 5));
    await context.expect.poll(() => done).toEqual(range(5));
  });

  test.for([1, 2, 3])(
    'an outage of three replicas and a close use up no message at a delivery limit of %i',
    async (limit, context) => {
      const declared = { 'x-delivery-limit': limit, 'x-message-ttl': 600_000, 'x-overflow': 'reject-publish' };
      const queue = await queueOf(0, 'quorum', declared, { deadLetterExchange: '', deadLetterRoutingKey: 'nowhere' });
      const handler = () => Promise.reject(httpError(503));
      const replicas = range(3).map(() => consume(context, queue, handler, { mode: 'enforce', concurrency: 4 }));
      await context.expect.poll(async () => (await stateOf(queue)).consumerCount).toBeGreaterThanOrEqual(3);
      await send(queue, 60);
      await sleep(8000);
      // Otherwise what one gives back may reach another as that closes, and each of the two closes counts a delivery.
      for (const replica of replicas) replica.pause();
      await sleep(2000);
      await Promise.all(replicas.map((replica) => replica.close()));
      // The first failure of each replica counts.
      await context.expect.poll(async () => (await stateOf(queue)).messageCount).toBeGreaterThanOrEqual(60 - 3);
    },
  );

  test.for([undefined, 600_000])(
    'a sick replica sees one that joins a classic queue after a pause, with a grace of %s',
    async (outageGraceMs, context) => {
      const queue = await queueOf(8);
      const sick = consume(context, queue, () => Promise.reject(httpError(503)), {
        mode: 'enforce',
        concurrency: 8,
        outageGraceMs,
      });
      await context.expect.poll(() => sick.warnings).toContain('FLYBALL_JOB_POSTPONED');
      sick.pause();
      await context.expect.poll(async () => (await stateOf(queue)).consumerCount).toBe(0);
      const { channel } = await lend(context);
      const done = [];
      await channel.consume(queue, (message) => (done.push(Number(message.content)), channel.ack(message)));
      sick.resume();
      await context.expect.poll(() => done.toSorted((a, b) => a - b), { timeout: 30_000 }).toEqual(range(8));
    },
  );

  test('an outage runs no message twice whose delivery limit is 0', async (context) => {
    const queue = await queueOf(3, 'quorum', { 'x-delivery-limit': 0 });
    const seen = [];
    const handler = ({ content }) => (seen.push(Number(content)), Promise.reject(httpError(503)));
    const consumer = consume(context, queue, handler, { mode: 'enforce' });
    await context.expect.poll(() => seen.length).toBeGreaterThanOrEqual(3);
    await sleep(5000);
    await consumer.close();
    context.expect([seen, (await stateOf(queue)).messageCount]).toEqual([range(3), 0]);
  });

  test('a prefetch that was cut grows again once messages wait no longer', async (context) => {
    const queue = await queueOf(2000, 'quorum');
    const gate = sleep(1500);
    let ended = 0;
    const handler = () => gate.then(() => sleep(20)).then(() => ended++);
    const options = { concurrency: 2, prefetch: 16, arguments: { 'x-consumer-timeout': 2000 } };
    const consumer = consume(context, queue, handler, options);
    await context.expect.poll(() => ended).toBeGreaterThan(0);
    consumer.update({ concurrency: 16 });
    await context.expect.poll(() => consumer.snapshot().inFlight).toBe(16);
  });

  test.for(['classic', 'quorum'])(
    'skips nothing in a %s queue of messages copied from a stream',
    async (type, context) => {
      const queue = await queueOf(0, type);
      const copy = (offsets) =>
        server.withChannel((channel) =>
          offsets.map((offset) =>
            channel.sendToQueue(queue, Buffer.from(''), { headers: { 'x-stream-offset': offset } }),
          ),
        );
      const channels = [];
      let count = 0;
      consume(context, queue, () => count++, { setup: (channel) => channels.push(channel) });
      await copy([7, 3, 7]);
      await context.expect.poll(() => count).toBe(3);
      await channels[0].checkQueue('missing').catch(() => copy([7, 8, 2]));
      await context.expect.poll(() => count).toBeGreaterThanOrEqual(6);
    },
  );

  test('runs again a message of a stream whose handler throws', async (context) => {
    const seen = [];
    const handler = ({ content }) => seen.push(Number(content)) === 1 && Promise.reject(new Error('Only once.'));
    consume(context, await queueOf(3, 'stream'), handler, { arguments: { 'x-stream-offset': 'first' } });
    await context.expect.poll(() => seen).toEqual([0, 1, 2, 0]);
  });

  test.for([
    [40, { prefetch: 200, concurrency: 2 }],
    [24, { concurrency: 24, quotas: [{ limit: 1, perMs: 500 }] }],
  ])('drops none of %i messages that wait past the consumer timeout, with %j', async ([count, options], context) => {
    const queue = await queueOf(count, 'quorum', { 'x-consumer-timeout': 400, 'x-delivery-limit': 10 });
    const done = new Set();
    const consumer = consume(context, queue, ({ content }) => sleep(150).then(() => done.add(`${content}`)), options);
    await context.expect.poll(() => done.size).toBe(count);
    context.expect(consumer.warnings).toContain('FLYBALL_LEASE_LOST');
  });

  test('starts nothing that it held for a consumer which the broker has cancelled', async (context) => {
    const queue = await queueOf(5);
    const seen = [];
    const handler = (_, { signal }) => (seen.push(signal), sleep(1000));
    consume(context, queue, handler, { concurrency: 1, prefetch: 5 });
    await context.expect.poll(() => seen).toHaveLength(1);
    await server.withChannel((channel) => channel.deleteQueue(queue));
    await sleep(2500);
    context.expect(seen.map(({ aborted }) => aborted)).toEqual([true]);
  });

  test.for(['classic', 'quorum'])('holds nothing of a %s queue while it is paused', async (type, context) => {
    const queue = await queueOf(0, type);
    let count = 0;
    const consumer = consume(context, queue, () => count++);
    await context.expect.poll(async () => (await stateOf(queue)).consumerCount).toBe(1);
    consumer.pause();
    await context.expect.poll(async () => (await stateOf(queue)).consumerCount).toBe(0);
    await send(queue, 5);
    await context.expect.poll(async () => (await stateOf(queue)).messageCount).toBe(5);
    consumer.resume();
    await context.expect.poll(() => count).toBe(5);
  });

  test('warns of a queue that is missing, and refuses what cannot work', async (context) => {
    const { expect } = context;
    const { channel } = await lend(context);
    const consumer = consume(context, 'missing', never);
    await expect.poll(() => consumer.warnings).toContain('FLYBALL_POLL_FAILED');
    expect(() => consumeRabbit(channel, 'jobs', never)).toThrow('A channel goes in the option `channel`');
    expect(() => consumeRabbit('user:secret@host', 'jobs', never)).toThrow(/^(?!.*secret).*amqp:\/\//);
    expect(() => consumeRabbit(server.url, 'jobs', never, { noAck: true })).toThrow('noAck must be false');
  });
});

test('runs the example', async ({ expect }) => {
  expect(await runExample('rabbitmq.js', { AMQP_URL: server.url })).toContain('500 processed');
});
