// A user's program, written against release 0.1.0. It names every export and option of that release.
// Never edit it to suit a change: it has to go on compiling, and `useCore` has to go on running.
import * as core from 'flyball';
import * as bullmq from 'flyball/bullmq';
import * as conductor from 'flyball/conductor';
import * as config from 'flyball/config';
import * as kafka from 'flyball/kafka';
import * as nestjs from 'flyball/nestjs';
import * as pool from 'flyball/pool';
import * as telemetry from 'flyball/telemetry';
import * as opentelemetry from 'flyball/telemetry/opentelemetry';
import * as prometheus from 'flyball/telemetry/prometheus';
import * as worker from 'flyball/worker';

export const functions = [
  core.createController,
  core.createLimiter,
  core.defaultController,
  core.FlyballError,
  bullmq.createBullWorker,
  conductor.runConductorWorkers,
  config.applyConfig,
  config.loadConfig,
  kafka.consumeKafka,
  nestjs.ConductorWorker,
  nestjs.QueueWorker,
  nestjs.FlyballModule,
  pool.autoPoolSize,
  pool.checkServerLimit,
  pool.linkPool,
  telemetry.createTelemetryHandler,
  opentelemetry.registerOpenTelemetryMetrics,
  prometheus.registerPrometheusMetrics,
  worker.createWorker,
];
export const token = nestjs.FLYBALL_CONTROLLER;

/** Compiles only while the type has all these members. */
type Has<Type, Keys extends keyof Type> = Keys;
type LaneKeys =
  'mode' | 'concurrency' | 'minConcurrency' | 'maxConcurrency' | 'rate' | 'timeoutMs' | 'law' | 'classify' | 'pool';
type PollKeys =
  | 'pollIntervalMs'
  | 'pollWaitMs'
  | 'standbyWaitMs'
  | 'gatherMs'
  | 'pollers'
  | 'requestTimeoutMs'
  | 'reportRetryMs'
  | 'paused';
type ConductorKeys =
  | LaneKeys
  | 'domain'
  | 'workerId'
  | 'pollInterval'
  | 'pollTimeout'
  | 'leaseExtendEnabled'
  | 'paused'
  | 'registerTaskDef'
  | 'overwriteTaskDef';
type Explained = 'boundBy' | 'reason' | 'evidence';
type LoadKeys = 'now' | 'inFlight' | 'limit' | 'heldBy';

export type Members = [
  Has<core.Advice, Explained | 'limit' | 'perSecond'>,
  Has<
    core.ControllerSnapshot,
    'capacity' | 'used' | 'paused' | 'cpu' | 'heap' | 'memory' | 'anomalies' | 'lanes' | 'pools'
  >,
  Has<core.Decision, Explained | 'lane' | 'from' | 'to' | 'applied' | 'at'>,
  Has<core.FinishedTask, 'lane' | 'outcome' | 'serviceMs' | 'residenceMs'>,
  Has<
    core.LaneSnapshot,
    | Explained
    | 'name'
    | 'mode'
    | 'limit'
    | 'advice'
    | 'inFlight'
    | 'reserved'
    | 'waiting'
    | 'serviceMs'
    | 'residenceMs'
    | 'oldestSlotAgeMs'
    | 'outcomes'
    | 'polls'
    | 'pool'
  >,
  Has<core.LawSettings, 'start' | 'min' | 'max' | 'observing' | 'wall' | 'random'>,
  Has<core.Notice, 'code' | 'message' | 'lane' | 'evidence'>,
  Has<core.Pulse, LoadKeys | 'oldestMs'>,
  Has<core.Sample, LoadKeys | 'latencyMs' | 'outcome' | 'retryAfterMs'>,
  Has<bullmq.BullWorker, 'snapshot' | 'close' | 'pause' | 'resume' | 'run' | 'on'>,
  Has<bullmq.BullWorkerOptions, LaneKeys | 'name' | 'controller' | 'connection' | 'autorun'>,
  Has<conductor.ConductorContext, 'signal' | 'log' | 'callbackAfter'>,
  Has<
    conductor.ConductorOptions,
    | ConductorKeys
    | 'workers'
    | 'name'
    | 'controller'
    | 'maxStandby'
    | 'reportRetryMs'
    | 'onReportFailed'
    | 'sdk'
    | 'serverUrl'
    | 'keyId'
    | 'keySecret'
    | 'refreshTokenInterval'
    | 'requestTimeoutMs'
    | 'connectTimeoutMs'
    | 'tlsCaPath'
    | 'tlsCertPath'
    | 'tlsKeyPath'
    | 'tlsInsecure'
    | 'proxyUrl'
  >,
  Has<conductor.ConductorResult, 'status' | 'outputData' | 'reasonForIncompletion' | 'callbackAfterSeconds' | 'logs'>,
  Has<
    conductor.ConductorTask,
    | 'taskId'
    | 'workflowInstanceId'
    | 'taskType'
    | 'taskDefName'
    | 'inputData'
    | 'retryCount'
    | 'pollCount'
    | 'scheduledTime'
    | 'correlationId'
    | 'domain'
    | 'outputData'
    | 'responseTimeoutSeconds'
    | 'taskDefinition'
    | 'externalInputPayloadStoragePath'
  >,
  Has<conductor.ConductorWorker, ConductorKeys | 'taskDefName' | 'execute' | 'taskDef'>,
  Has<conductor.ConductorWorkers, 'snapshot' | 'pause' | 'resume' | 'close'>,
  Has<conductor.FailedUpdate, 'task' | 'result' | 'error'>,
  Has<config.Config, 'poolSize' | 'configure' | 'warnings'>,
  Has<kafka.Consumer, 'snapshot' | 'close' | 'closed'>,
  Has<
    kafka.ConsumerSnapshot['partitions'][number],
    'topic' | 'partition' | 'paused' | 'bufferedRecords' | 'bufferedBytes'
  >,
  Has<
    kafka.KafkaOptions,
    | LaneKeys
    | 'name'
    | 'controller'
    | 'client'
    | 'groupId'
    | 'topics'
    | 'fromBeginning'
    | 'config'
    | 'handler'
    | 'batchHandler'
    | 'batchSize'
    | 'ordering'
    | 'retry'
    | 'deadLetter'
    | 'maxBufferedRecords'
    | 'maxBufferedBytes'
    | 'loadFactor'
    | 'commitIntervalMs'
    | 'maxMetadataBytes'
    | 'revokeTimeoutMs'
    | 'drainOnClose'
  >,
  Has<kafka.KafkaRecord, 'topic' | 'partition' | 'offset' | 'key' | 'value' | 'timestamp' | 'headers'>,
  Has<nestjs.ConductorWorkerOptions, ConductorKeys | 'taskDefName' | 'taskDef'>,
  Has<typeof nestjs.FlyballModule, 'forRoot' | 'forRootAsync'>,
  Has<nestjs.FlyballModuleAsyncOptions, 'imports' | 'inject' | 'useFactory'>,
  Has<nestjs.FlyballModuleOptions, 'mode' | 'config' | 'conductor' | 'drainTimeoutMs' | 'controllerOptions'>,
  Has<nestjs.QueueWorkerOptions, LaneKeys | PollKeys | 'name' | 'source' | 'onReportFailed'>,
  Has<opentelemetry.OpenTelemetryOptions, 'controller' | 'maxLanes' | 'meterProvider'>,
  Has<pool.PoolSnapshot, 'name' | 'size' | 'safetyMargin' | 'reserved' | 'inUse' | 'waiters' | 'utilisation'>,
  Has<pool.ServerLimit, 'needed' | 'allowed' | 'limitedBy' | 'open'>,
  Has<pool.ServerLimitOptions, 'replicas' | 'query'>,
  Has<prometheus.PrometheusOptions, 'controller' | 'maxLanes' | 'registry'>,
  Has<worker.FailedReport<string>, 'job' | 'result' | 'error'>,
];

export const modes: core.Mode[] = ['fixed', 'observe', 'enforce'];
export const outcomes: core.Outcome[] = ['success', 'failure', 'overload', 'throttled', 'ignore'];
export const bounds: core.BoundBy[] = [
  'downstream',
  'quota',
  'outage',
  'cpu',
  'memory',
  'share',
  'pool',
  'ceiling',
  'ordering',
  'demand',
];

const sampler: core.Sampler = () => ({ cpu: 0.1, heap: 0.1, memory: 0.1 });
const law: core.LawFactory = ({ start }): core.Law => ({
  record: () => ({ limit: start + 1, perSecond: 500, boundBy: 'quota', reason: 'mine', evidence: { start } }),
  pulse: () => undefined,
});
const classify: core.Classify = (result: core.Result): core.Verdict | undefined =>
  result.ok && result.value === 'busy' ? { outcome: 'throttled', retryAfterMs: 1 } : undefined;

/** Passes every option of the parts that need no server. The caller moves the clock, and closes what is returned. */
export async function useCore(clock: core.Clock, mode: core.Mode) {
  const controllerOptions: core.ControllerOptions = {
    clock,
    sampler,
    configureLane: (_name, options) => options,
    minCapacity: 8,
    maxCapacity: 100,
    cpuTarget: 0.8,
    heapTarget: 0.7,
    memoryTarget: 0.8,
    heapPause: 0.9,
    memoryPause: 0.95,
    maxPauseMs: 1000,
    tickMs: 1000,
    growth: 0.2,
    shrink: 0.25,
    maxLoopDelayMs: 100,
  };
  await core.createController({ memoryLimitBytes: 1e9 }).close();
  const controller: core.Controller = core.createController(controllerOptions);
  const ignore = (): void => {};
  for (const name of ['decision', 'warned', 'notice', 'task'] as const) controller.on(name, ignore)();
  controller.off('task', ignore);
  controller.on('warning', ignore);
  const telemetryOptions: telemetry.TelemetryOptions = {
    controller,
    maxLanes: 10,
    basePath: '/flyball',
    healthy: () => true,
  };
  const handler: telemetry.TelemetryHandler = telemetry.createTelemetryHandler(telemetryOptions);

  const sizing: pool.AutoSizeOptions = { tasks: 20, connectionsPerTask: 1, safetyMargin: 2 };
  const custom: pool.CustomPool = {
    size: pool.autoPoolSize(sizing),
    usage: (): pool.PoolUsage => ({ inUse: 0, waiters: 0, progress: 0 }),
  };
  const linkOptions: pool.LinkOptions = {
    name: 'db',
    safetyMargin: 2,
    connectionsPerTask: 1,
    heartbeatMs: 60_000,
    deadlockMs: 60_000,
  };
  const link: pool.PoolLink = pool.linkPool(custom, linkOptions);
  const lane: core.LaneOptions = {
    mode,
    concurrency: 2,
    minConcurrency: 1,
    maxConcurrency: 8,
    rate: 1000,
    timeoutMs: 1000,
    classify,
    pool: link,
    controller,
  };

  const retry: core.RetryOptions = { attempts: 2, baseMs: 1, maxMs: 2 };
  const limiterOptions: core.LimiterOptions = { ...lane, name: 'calls', law, maxWaiting: 10, retry };
  const limiter: core.Limiter = core.createLimiter(limiterOptions);
  const { signal } = new AbortController();
  const runOptions: core.RunOptions = { signal };
  const mapOptions: core.MapOptions = { ordered: true, maxBuffered: 4, signal };
  const answers = ['busy', 'retried'];
  const seen: unknown[] = [
    await limiter.run((task: core.Task) => task.signal.aborted, runOptions),
    await limiter.run(() => answers.shift()),
    await limiter.wrap((a: number, b: number) => a + b)(1, 2),
  ];
  for await (const value of limiter.map([10, 20], (item, _task, index) => item + index, mapOptions))
    seen.push(value.toFixed());
  for (const name of ['knee', 'gradient2'] as const)
    seen.push(await core.createLimiter({ mode, law: name, controller }).run(() => name));

  const jobs = ['job'];
  const done = async (): Promise<void> => {};
  const server: worker.QueueServer = { backlogs: async () => ({ jobs: jobs.length }), maxStandby: 2 };
  const polling: worker.PollOptions = {
    pollIntervalMs: 10,
    pollWaitMs: 0,
    standbyWaitMs: 0,
    gatherMs: 1,
    pollers: 2,
    requestTimeoutMs: 1000,
    reportRetryMs: 1000,
    paused: true,
  };
  seen.push(
    await new Promise((resolve) => {
      const source: worker.Source<string> = {
        poll: async ({ count, waitMs }: worker.PollRequest) => jobs.splice(0, count + waitMs),
        report: async (_job, result) => resolve(result),
        maxBatch: 5,
        backlog: async () => jobs.length,
        heartbeat: done,
        renew: done,
        renewEveryMs: 100,
        handBack: done,
        isFinal: () => false,
        queuedAt: () => clock.wall(),
        stopWaiting: ignore,
        afterClose: done,
        server,
        queue: 'jobs',
      };
      const options: worker.WorkerOptions<string> = {
        ...lane,
        ...polling,
        name: 'jobs',
        source,
        handler: (job) => job.length,
        onReportFailed: ignore,
      };
      const jobWorker: worker.Worker = worker.createWorker(options);
      jobWorker.pause();
      jobWorker.resume();
      seen.push(jobWorker.snapshot().name, limiter.snapshot().mode, controller.snapshot().pools.length);
    }),
  );

  async function close(closeOptions: core.CloseOptions = { timeoutMs: 1000 }): Promise<[core.CloseReport, unknown]> {
    handler.close();
    await limiter.close(closeOptions);
    const code = await limiter.run(ignore).catch((error: unknown) => error instanceof core.FlyballError && error.code);
    return [await controller.close(closeOptions), code];
  }
  return { seen, handler, close };
}
