import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { SASL_USER, startCluster } from '../../../servers/kafka.ts';
import { CLIENTS, clientOptions } from '../../../servers/kafka-clients.ts';
import { makeCertificate } from '../../../servers/support/index.ts';
import { createController } from '../../../src/index.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';
import { FULL } from '../../support/full.ts';
import { consumeNumbers } from './ledger.ts';

let brokers;
let certificate;
beforeAll(async () => {
  if (!FULL) return;
  certificate = await makeCertificate();
  const settings = { 'min.insync.replicas': 2, 'broker.session.timeout.ms': 5000, 'broker.heartbeat.interval.ms': 500 };
  brokers = await startCluster({ brokers: 3, certificate, settings });
});
afterAll(() => Promise.all((brokers ?? []).map((broker) => broker.stop())));

const secure = (client, user) =>
  clientOptions(client, brokers.map(({ secureAddress }) => secureAddress).join(), { login: { certificate, ...user } });

test.runIf(FULL).each(CLIENTS)('%s says that a password is wrong, without showing it', async (client) => {
  const controller = createController();
  const messages = [];
  controller.on('warning', ({ message }) => messages.push(message));
  onTestFinished(() => controller.close({ timeoutMs: 0 }));
  const options = await secure(client, { ...SASL_USER, password: 'not-this-one' });
  consumeKafka({ ...options, controller, groupId: 'none', topics: ['none'], handler() {} });
  await expect.poll(() => messages.join()).toMatch(/authentication/i);
  expect(messages.join()).not.toContain('not-this-one');
});

test.runIf(FULL)('with SASL over TLS, leaders that move or die lose nothing and repeat little', async () => {
  const ledgers = [];
  for (const client of CLIENTS) {
    ledgers.push(await consumeNumbers(brokers[0].address, 40_000, await secure(client, SASL_USER)));
  }
  const advance = () => Promise.all(ledgers.map((ledger) => ledger.advances(1000)));
  await advance();
  // Each broker leads two partitions of each topic.
  await brokers[0].restart();
  await advance();
  await brokers[1].kill();
  await Promise.all(ledgers.map((ledger, index) => ledger.endsInOrder(CLIENTS[index])));
});
