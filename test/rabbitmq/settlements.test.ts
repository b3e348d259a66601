import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Settlements } from '../../src/queues/rabbitmq/settlements.ts';

const messageOf = (deliveryTag) => ({ fields: { deliveryTag } });

/** Keeps a broker's account of a channel with this many deliveries. */
function setUp(count) {
  const fates = Array.from({ length: count });
  const frames = [];
  function settle({ fields: { deliveryTag } }, how, allUpTo) {
    frames.push(fates[deliveryTag - 1] === undefined ? how : 'again');
    for (let tag = allUpTo ? 1 : deliveryTag; tag <= deliveryTag; tag++) fates[tag - 1] ??= how;
  }
  const settlements = new Settlements({
    ack: (message, allUpTo) => settle(message, 'ack', allUpTo),
    nack: (message, allUpTo, requeue) => settle(message, `nack and ${requeue ? 'requeue' : 'drop'}`, allUpTo),
    reject: (message, requeue) => settle(message, `reject and ${requeue ? 'requeue' : 'drop'}`),
  });
  return { settlements, fates, frames };
}

test('acks of one turn go as one frame', async () => {
  const { settlements, fates, frames } = setUp(4);
  for (const tag of [2, 3, 1]) settlements.add(messageOf(tag), 'ack');
  await new Promise((resolve) => process.nextTick(resolve));
  expect([fates, frames]).toEqual([['ack', 'ack', 'ack', undefined], ['ack']]);
});

test('in any order, each message is settled once and as asked, and no other is', () => {
  const step = fc.record({
    tag: fc.integer({ min: 1, max: 5 }),
    how: fc.constantFrom(
      'ack',
      'ack',
      'ack',
      'nack and requeue',
      'nack and drop',
      'reject and requeue',
      'reject and drop',
    ),
    endsTurn: fc.boolean(),
  });
  const property = fc.property(fc.uniqueArray(step, { selector: ({ tag }) => tag, maxLength: 5 }), (steps) => {
    const { settlements, fates, frames } = setUp(5);
    const asked = Array.from({ length: 5 });
    for (const [index, { tag, how, endsTurn }] of steps.entries()) {
      settlements.add(messageOf(tag), how);
      asked[tag - 1] = how;
      if (!endsTurn && index < steps.length - 1) continue;
      settlements.flush();
      expect(fates).toEqual(asked);
    }
    expect(frames).not.toContain('again');
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
