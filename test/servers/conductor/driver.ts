import { ConductorApi } from '../../../servers/conductor-api.ts';

let serial = 0;

/** For the conformance suite. Each job is a workflow of one task. */
export const driverOf = (serverOf) => ({
  adapter: new URL('adapter.ts', import.meta.url),
  jobScale: 0.2,
  shortLeaseSeconds: 3,
  async createQueue({ attempts, leaseSeconds }) {
    const api = new ConductorApi(serverOf().url);
    const taskDefName = `conformance_${serial++}`;
    const retries = {
      retryCount: Math.min(10, attempts - 1),
      retryDelaySeconds: 0,
      responseTimeoutSeconds: leaseSeconds,
    };
    // A definition allows only 10 retries, which a sick replica can use up. A workflow may allow more.
    const step = attempts - 1 > retries.retryCount ? { retryCount: attempts - 1 } : {};
    await api.define(taskDefName, [taskDefName], retries, step);
    const running = new Set();
    let dead = 0;
    return {
      settings: { serverUrl: api.url, taskDefName },
      async add(ids) {
        for (const id of ids) running.add(await api.start(taskDefName, id));
      },
      async state() {
        for (const id of running) {
          const { status } = await api.workflow(id, false);
          if (status !== 'RUNNING') running.delete(id);
          if (status !== 'RUNNING' && status !== 'COMPLETED') dead++;
        }
        return { left: running.size, dead };
      },
    };
  },
});
