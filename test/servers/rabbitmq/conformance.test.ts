import { afterAll, beforeAll, describe, vi } from 'vitest';
import { startRabbit } from '../../../servers/rabbitmq.ts';
import { conformance, conformanceUnderFaults } from '../../conformance/suite.ts';

vi.setConfig({ maxConcurrency: 7 });

let server;
let serial = 0;
beforeAll(async () => {
  server = await startRabbit();
});
afterAll(() => server?.stop());

const driverOf = (type) => ({
  adapter: new URL('adapter.ts', import.meta.url),
  sickReplicaMs: 3000,
  isVariant: type === 'quorum',
  async createQueue({ attempts }) {
    const queue = `jobs-${serial++}`;
    const dead = `${queue}-dead`;
    const limit = type === 'quorum' && { 'x-delivery-limit': attempts - 1 };
    const options = {
      deadLetterExchange: '',
      deadLetterRoutingKey: dead,
      arguments: { 'x-queue-type': type, ...limit },
    };
    await server.withChannel((channel) =>
      Promise.all([channel.assertQueue(dead), channel.assertQueue(queue, options)]),
    );
    const count = (name) => server.withChannel(async (channel) => (await channel.checkQueue(name)).messageCount);
    return {
      settings: { url: server.url, queue, attempts: type === 'classic' || attempts === 1 ? attempts : undefined },
      add: (ids) =>
        server.withChannel((channel) => {
          for (const id of ids) channel.sendToQueue(queue, Buffer.from(`${id}`), { persistent: true });
        }),
      state: async () => ({ left: await count(queue), dead: await count(dead) }),
    };
  },
});
const [classic, quorum] = [driverOf('classic'), driverOf('quorum')];

describe.concurrent('a classic queue', () => conformance(classic));
describe.concurrent('a quorum queue', () => conformance(quorum));
conformanceUnderFaults(() => server, classic, quorum);
