import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, test } from 'vitest';
import { startRabbit } from '../../../servers/rabbitmq.ts';
import { createController } from '../../../src/index.ts';
import { consumeRabbit } from '../../../src/queues/rabbitmq/index.ts';
import { range } from '../../conformance/suite.ts';

let server;
beforeAll(async () => {
  server = await startRabbit('consumer_max_per_channel = 3');
});
afterAll(() => server?.stop());

test.concurrent.for(['classic', 'quorum'])(
  'a broker that allows three consumers on a channel costs one connection, and a %s queue then follows the limit',
  async (queue, { expect, onTestFinished }) => {
    await server.withChannel(async (channel) => {
      await channel.assertQueue(queue, { arguments: { 'x-queue-type': queue } });
      for (const id of range(2500)) channel.sendToQueue(queue, Buffer.from(`${id}`));
    });
    const controller = createController();
    controller.on('warning', () => {});
    const done = new Set();
    let [channels, workMs, mayEnd] = [0, 50, 0];
    const held = [];
    // Handlers are held once enough have ended, so that the limit is reached however slow the broker is.
    async function handler({ content }) {
      await sleep(workMs);
      while (mayEnd <= 0) await new Promise((resolve) => held.push(resolve));
      mayEnd--;
      done.add(String(content));
    }
    const consumer = consumeRabbit(server.url, queue, handler, { controller, concurrency: 2, setup: () => channels++ });
    onTestFinished(() => consumer.close({ timeoutMs: 0 }));
    function letEnd(count) {
      mayEnd = count;
      for (const release of held.splice(0)) release();
    }
    for (const limit of [2, 6, 7, 8, 40, 5, 60]) {
      consumer.update({ concurrency: limit });
      letEnd(held.length + 2 * limit);
      await expect.poll(() => [mayEnd, held.length, consumer.snapshot().inFlight]).toEqual([0, limit, limit]);
    }
    workMs = 0;
    letEnd(Infinity);
    await expect.poll(() => done.size).toBe(2500);
    expect(channels).toBe(2);
  },
);
