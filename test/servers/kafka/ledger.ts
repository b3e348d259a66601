import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { createTopic, produce } from '../../../servers/kafka.ts';
import { createController } from '../../../src/index.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';

const KEYS = 1000;

/** Fills a topic with numbered records, and gives a consumer whose handler notes each one that it finishes. */
export async function consumeNumbers(address, total, options, members = 1) {
  const topic = await createTopic(address, 6);
  await produce(
    address,
    topic,
    Array.from({ length: total }, (_, n) => ({ key: `k${n % KEYS}`, value: String(n) })),
  );
  const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const ledger = { finished: new Set(), repeats: 0, early: [], warnings: [], workMs: 20 };
  controller.on('warning', (warning) => ledger.warnings.push(warning));
  async function handler({ value }, { signal }) {
    const n = Number(value);
    if (n >= KEYS && !ledger.finished.has(n - KEYS)) ledger.early.push(n);
    await sleep(ledger.workMs);
    signal.throwIfAborted();
    if (ledger.finished.has(n)) ledger.repeats++;
    ledger.finished.add(n);
  }
  const own = { controller, groupId: topic, topics: [topic], concurrency: 16, handler };
  const consumers = Array.from({ length: members }, (_, index) =>
    consumeKafka({ ...own, name: `m${index}`, ...options }),
  );
  onTestFinished(() => controller.close({ timeoutMs: 0 }));
  return Object.assign(ledger, {
    allAtWork: () => expect.poll(() => consumers.every(({ snapshot }) => snapshot().partitions.length > 0)).toBe(true),
    /** Waits until it has finished `count` more. */
    advances: (count) => {
      const target = Math.min(total, ledger.finished.size + count);
      const explain = (error) => {
        console.log(
          consumers.map(({ snapshot }) => snapshot()),
          ledger.warnings,
        );
        throw error;
      };
      return expect
        .poll(() => ledger.finished.size, { timeout: 120_000 })
        .toBeGreaterThanOrEqual(target)
        .catch(explain);
    },
    async endsInOrder(name) {
      ledger.workMs = 1;
      await ledger.advances(total);
      console.log(`${name}: ${total} records, ${ledger.repeats} repeated`);
      expect(ledger.early).toEqual([]);
      expect(ledger.repeats).toBeLessThan(0.005 * total);
    },
  });
}
