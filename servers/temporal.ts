// Temporal's development server, and its SDK, which is too large to be one of the project's own dependencies.
import { symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import {
  type Child,
  condaPackage,
  freePort,
  freeze,
  LOOPBACK,
  npmPackages,
  removeFolder,
  startChild,
  tempFolder,
} from './support/index.ts';

/** A project folder with the SDK in it. */
export function installTemporal(version = '1.28.0'): Promise<string> {
  const specs = ['worker', 'client', 'workflow', 'activity'].map((name) => `@temporalio/${name}@${version}`);
  return npmPackages('temporal', specs);
}

// oxlint-disable-next-line typescript/no-explicit-any -- its types are not installed
export function loadTemporal(folder: string, name: 'worker' | 'client' | 'activity'): any {
  const sdk = createRequire(`${folder}/`)(`@temporalio/${name}`);
  if (name === 'worker' && !loaded.has(folder)) {
    loaded.add(folder);
    const telemetryOptions = { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } };
    sdk.Runtime.install({ logger: new sdk.DefaultLogger('ERROR', () => {}), shutdownSignals: [], telemetryOptions });
  }
  return sdk;
}
const loaded = new Set<string>();

const WORKFLOWS = `
  import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
  export async function fanOut(ids, { local, ...options }) {
    const { work } = (local ? proxyLocalActivities : proxyActivities)(options);
    const outcomes = await Promise.allSettled(ids.map((id) => work(id)));
    return ids.filter((_, index) => outcomes[index].status === 'rejected');
  }`;

export interface TemporalServer {
  readonly address: string;
  /** The SDK's folder. */
  readonly folder: string;
  /** The workflow `fanOut`, for a worker of your own. */
  readonly workflowBundle: object;
  /** Schedules the activity `work` once for each id. `failed` resolves with those that failed for good. */
  fanOut(ids: readonly unknown[], options: object, taskQueue?: string): Promise<{ failed(): Promise<unknown[]> }>;
  /** Crashes and starts again on the same port. Its state stays only if it is `persistent`. */
  restart(): Promise<void>;
  freeze(): () => void;
  stop(): Promise<void>;
}

/** It comes with a worker for workflows, so that the workers under test run activities alone. */
export async function startTemporal({ persistent = false } = {}): Promise<TemporalServer> {
  const program = await condaPackage('temporalio-cli=1.7.0', 'temporal');
  const folder = await installTemporal();
  const [{ Worker, NativeConnection, bundleWorkflowCode, DefaultLogger }, { Client, Connection }] = [
    loadTemporal(folder, 'worker'),
    loadTemporal(folder, 'client'),
  ];
  const cwd = tempFolder('temporal');
  const port = await freePort();
  const address = `${LOOPBACK}:${port}`;
  const store = persistent ? ' --db-filename state.db --sqlite-pragma synchronous=off' : '';
  const quiet =
    '--disable-config-file --disable-config-env --dynamic-config-value frontend.enableServerVersionCheck=false';
  const flags = `server start-dev --ip ${LOOPBACK} --port ${port} --headless ${quiet}${store}`.split(' ');

  async function launch(): Promise<Child> {
    const child = await startChild(program, flags, { cwd, env: { HOME: cwd, TEMPORAL_VERSION_CHECK_DISABLED: '1' } });
    await child.waitUntil('Temporal has started', () => child.log().includes('Temporal Metrics'));
    return child;
  }

  let server = await launch();
  symlinkSync(join(folder, 'node_modules'), join(cwd, 'node_modules'));
  const workflowsPath = join(cwd, 'workflows.js');
  writeFileSync(workflowsPath, WORKFLOWS);
  const workflowBundle = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({ connection, taskQueue: 'workflows', workflowBundle });
  const running = worker.run();
  const client = new Client({ connection: await Connection.connect({ address }) });
  let serial = 0;

  return {
    address,
    folder,
    workflowBundle,
    async fanOut(ids, options, taskQueue = 'workflows') {
      const start = { taskQueue, workflowId: `fan-out-${serial++}`, args: [ids, options] };
      const handle = await client.workflow.start('fanOut', start);
      return { failed: () => handle.result() };
    },
    async restart() {
      await server.kill();
      server = await launch();
    },
    freeze: () => freeze(server),
    async stop() {
      worker.shutdown();
      await running;
      await Promise.all([connection.close(), client.connection.close()]);
      await server.kill();
      removeFolder(cwd);
    },
  };
}
