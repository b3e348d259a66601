import { expect, test } from 'vitest';
import { consumeKafka } from '../../src/queues/kafka/index.ts';
import { createWorld } from '../support/world.ts';
import { fakeConfluent, fakeKafkaJs } from './fakes.ts';

const confluent = (config) => ({
  client: fakeConfluent().Consumer,
  config: { 'bootstrap.servers': 'broker', ...config },
});
const batches = (batchSize) => ({ handler: undefined, batchHandler() {}, batchSize });

test.each([
  [batches(0), /batchSize must be a whole number of at least 1, but is 0/],
  [batches(-1), /batchSize must be/],
  [batches(null), /batchSize must be/],
  [batches(undefined), /batchHandler with a batchSize/],
  [{ batchSize: 10 }, /batchHandler with a batchSize/],
  [{ handler: undefined }, /either a handler/],
  [{ ...batches(50), maxBufferedRecords: 20 }, /batchSize \(50\) is above maxBufferedRecords/],
  [{ ordering: 'keys' }, /ordering must be one of/],
  [{ retry: { attempts: 3 } }, /Add a deadLetter/],
  [{ retry: { tries: 3 } }, /retry has no option 'tries'/],
  [{ topics: 'orders' }, /topics must be an array/],
  [{ topics: [] }, /topics must be an array/],
  [{ groupId: undefined }, /groupId must be/],
  [{ autoCommit: true }, /has no option 'autoCommit'/],
  [{ client: fakeKafkaJs().consumer }, /client must be a new Kafka/],
  [{ config: { autoCommit: true } }, /autoCommit.*lose/],
  [{ config: { autoCommitInterval: 5000 } }, /autoCommitInterval.*lose/],
  [{ config: { groupId: 'other' } }, /contradicts groupId/],
  [confluent({ 'enable.auto.commit': true }), /enable.auto.commit.*lose/],
  [confluent({ 'enable.auto.commit': 'true' }), /enable.auto.commit.*lose/],
  [confluent({ rebalance_cb() {} }), /rebalance_cb/],
  [confluent({ 'bootstrap.servers': undefined }), /names no broker/],
  [{ ...confluent({ 'auto.offset.reset': 'latest' }), fromBeginning: true }, /contradicts fromBeginning/],
  [{ ...confluent(), topics: [/orders/i] }, /ignore the flags/],
])('%o is refused, and leaves nothing behind', (options, message) => {
  const { controller, clock } = createWorld();
  const valid = { controller, client: fakeKafkaJs().kafka, groupId: 'g', topics: ['t'], handler() {} };
  expect(() => consumeKafka({ ...valid, ...options })).toThrow(message);
  expect([controller.snapshot().lanes, clock.pending]).toEqual([[], 0]);
});
