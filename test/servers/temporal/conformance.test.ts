import { afterAll, beforeAll, vi } from 'vitest';
import { startTemporal } from '../../../servers/temporal.ts';
import { conformance, conformanceUnderFaults } from '../../conformance/suite.ts';

vi.setConfig({ maxConcurrency: 7 });

let server;
let serial = 0;
beforeAll(async () => {
  server = await startTemporal({ persistent: true });
});
afterAll(() => server?.stop());

const driver = {
  adapter: new URL('adapter.ts', import.meta.url),
  renews: false,
  jobScale: 0.2,
  excusesOutages: false,
  ownsConnection: false,
  createQueue({ attempts, leaseSeconds }) {
    const taskQueue = `jobs-${serial++}`;
    const retry = { maximumAttempts: attempts, initialInterval: 500, backoffCoefficient: 1 };
    let workflow;
    return {
      settings: { folder: server.folder, address: server.address, taskQueue },
      async add(ids) {
        workflow = await server.fanOut(ids, { taskQueue, startToCloseTimeout: 1000 * leaseSeconds, retry });
      },
      state: async () => ({ left: 0, dead: (await workflow.failed()).length }),
    };
  },
};

conformance(driver);
conformanceUnderFaults(() => server, driver);
