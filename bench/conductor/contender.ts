// One client in a process of its own. It counts its own HTTP requests, the same way for either library.
import { subscribe } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConductorWorker } from '@io-orkes/conductor-javascript';
import type { DiagnosticsChannel } from 'undici';

export interface Plan {
  readonly library: 'flyball' | 'sdk';
  readonly serverUrl: string;
  /** How long each task type takes. */
  readonly taskMs: Record<string, number>;
  /** The SDK's; flyball is given none. */
  readonly concurrency?: number;
  readonly connections?: number;
}

export interface Reading {
  readonly requests: number;
  /** Heartbeats included. */
  readonly polls: number;
  readonly tasks: number;
  /** Failed requests, and flyball's warnings. */
  readonly errors: number;
  readonly heapBytes: number;
  readonly cpuMs: number;
  readonly limits: string;
}

const plan: Plan = JSON.parse(process.argv[2] ?? '');
const counts = { requests: 0, polls: 0, tasks: 0, errors: 0 };

function failed(what: string): void {
  if (++counts.errors <= 10) console.error(`${plan.library}: ${what}`);
}

subscribe('undici:client:sendHeaders', (message) => {
  counts.requests++;
  if ((message as DiagnosticsChannel.ClientSendHeadersMessage).request.path.includes('/poll/')) counts.polls++;
});
subscribe('undici:request:headers', (message) => {
  const { request, response } = message as DiagnosticsChannel.RequestHeadersMessage;
  if (response.statusCode >= 400) failed(`${request.path.slice(0, 80)} got ${response.statusCode}`);
});
subscribe('undici:request:error', (message) =>
  failed((message as DiagnosticsChannel.RequestErrorMessage).error.message),
);

const workers: ConductorWorker[] = Object.entries(plan.taskMs).map(([taskDefName, ms]) => ({
  taskDefName,
  async execute() {
    counts.tasks++;
    await sleep(ms);
    return { status: 'COMPLETED', outputData: {} };
  },
}));

async function startFlyball(): Promise<() => string> {
  const { defaultController } = await import('flyball');
  const { runConductorWorkers } = await import('flyball/conductor');
  const controller = defaultController();
  controller.on('warning', ({ message }) => failed(message));
  if (process.env.TRACE) controller.on('decision', (decision) => console.error(JSON.stringify(decision)));
  runConductorWorkers({ serverUrl: plan.serverUrl, workers, mode: 'enforce' });
  return () =>
    controller
      .snapshot()
      .lanes.map(({ inFlight, limit }) => `${inFlight}/${limit}`)
      .join(' ');
}

async function startSdk(): Promise<() => string> {
  const { noopLogger: logger, orkesConductorClient, TaskManager } = await import('@io-orkes/conductor-javascript');
  const { serverUrl, concurrency = 1, connections: maxHttp2Connections } = plan;
  const client = await orkesConductorClient({ serverUrl, maxHttp2Connections, logger });
  new TaskManager(client, workers, { logger, options: { concurrency } }).startPolling();
  return () => `${concurrency} each`;
}

const limits = await (plan.library === 'flyball' ? startFlyball() : startSdk());

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  globalThis.gc?.();
  const heapBytes = process.memoryUsage().heapUsed;
  process.send?.({ ...counts, heapBytes, cpuMs: (user + system) / 1000, limits: limits() } satisfies Reading);
});
process.on('disconnect', () => process.exit());
process.send?.('started');
