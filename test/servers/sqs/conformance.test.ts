import { afterAll, beforeAll, describe, vi } from 'vitest';
import { startSqs } from '../../../servers/sqs.ts';
import { conformance, conformanceUnderFaults } from '../../conformance/suite.ts';

vi.setConfig({ maxConcurrency: 7 });

let server;
let serial = 0;
beforeAll(async () => {
  server = await startSqs({ persistent: true });
});
afterAll(() => server?.stop());

const driverOf = (suffix) => ({
  adapter: new URL('adapter.ts', import.meta.url),
  isVariant: suffix !== '',
  // A failed message is hidden for a whole lease and then goes to any poll, so the last few are a matter of chance.
  sickShare: 0.6,
  async createQueue({ attempts, leaseSeconds }) {
    const name = `jobs-${serial++}`;
    const dead = await server.createQueue(`${name}-dead${suffix}`);
    const deadLetterTargetArn = `arn:aws:sqs:elasticmq:000000000000:${name}-dead${suffix}`;
    const RedrivePolicy = JSON.stringify({ deadLetterTargetArn, maxReceiveCount: attempts });
    const queueUrl = await server.createQueue(name + suffix, { VisibilityTimeout: `${leaseSeconds}`, RedrivePolicy });
    return {
      settings: { endpoint: server.endpoint, queueUrl },
      add: (ids, groupOf = (id) => id % 6) =>
        server.send(queueUrl, ids.map(String), suffix ? (id) => `group-${groupOf(id)}` : undefined),
      state: async () => ({ left: await server.count(queueUrl), dead: await server.count(dead) }),
    };
  },
});
const [standard, fifo] = [driverOf(''), driverOf('.fifo')];

describe.concurrent('a standard queue', () => conformance(standard));
describe.concurrent('a FIFO queue', () => conformance(fifo));
conformanceUnderFaults(() => server, standard, fifo);
