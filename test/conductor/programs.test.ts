import { AsyncLocalStorage } from 'node:async_hooks';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ConductorApi } from '../../servers/conductor-api.ts';
import { startChild } from '../../servers/support/index.ts';
import { bridgeSdk } from '../../src/queues/conductor/sdk.ts';
import { systemClock } from '../../src/support/clock.ts';
import { FakeServer } from './fake-server.ts';

test.for(['by-import.mjs', 'by-require.cjs'])(
  '%s finds its SDK unaided, and exits once it has closed',
  async (file) => {
    const server = await new FakeServer(systemClock).start();
    onTestFinished(() => server.kill());
    const api = new ConductorApi(server.url);
    await api.define('echo');
    const id = await api.start('echo', 42);

    const program = fileURLToPath(new URL(`fixtures/${file}`, import.meta.url));
    const env = { CONDUCTOR_SERVER_URL: server.url };
    const child = await startChild(process.execPath, ['--import', 'tsx', program], { env });
    onTestFinished(() => child.kill());
    await child.waitUntil('the workflow ends', async () => (await api.workflow(id)).status !== 'RUNNING');
    expect((await api.workflow(id)).tasks).toMatchObject([{ status: 'COMPLETED', outputData: { input: 42 } }]);
    await child.kill('SIGTERM');
    expect([await child.exited, child.log()]).toEqual([0, '']);
  },
);

test('an SDK that keeps its context some other way gets a warning, and Node is left as it was', async () => {
  const before = Object.getOwnPropertyDescriptors(AsyncLocalStorage.prototype);
  const warn = vi.fn();
  expect(await bridgeSdk({ getTaskContext: () => undefined }, warn)).toBeUndefined();
  expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("Use execute's second argument"));
  expect(Object.getOwnPropertyDescriptors(AsyncLocalStorage.prototype)).toEqual(before);
});
