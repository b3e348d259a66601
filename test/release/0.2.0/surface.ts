// Every export of release 0.2.0, with the members of its types. Never edit it to suit a change: it has to go on compiling.
import * as core from 'flyball';
import * as http from 'flyball/http';
import * as worker from 'flyball/worker';
import * as pool from 'flyball/pool';
import * as store from 'flyball/store';
import * as redis from 'flyball/redis';
import * as config from 'flyball/config';
import * as conductor from 'flyball/conductor';
import * as kafka from 'flyball/kafka';
import * as bullmq from 'flyball/bullmq';
import * as sqs from 'flyball/sqs';
import * as rabbitmq from 'flyball/rabbitmq';
import * as temporal from 'flyball/temporal';
import * as pgBoss from 'flyball/pg-boss';
import * as nestjs from 'flyball/nestjs';
import * as telemetry from 'flyball/telemetry';
import * as prometheus from 'flyball/telemetry/prometheus';
import * as opentelemetry from 'flyball/telemetry/opentelemetry';

export const values = [
  core.FlyballError,
  core.createController,
  core.createKeyedLimiter,
  core.createLimiter,
  core.defaultController,
  http.createFetch,
  http.limitRequests,
  http.shedLoad,
  worker.createWorker,
  pool.autoPoolSize,
  pool.checkServerLimit,
  pool.linkPool,
  store.fileStore,
  redis.redisStore,
  redis.shareThrough,
  config.applyConfig,
  config.loadConfig,
  conductor.runConductorWorkers,
  kafka.consumeKafka,
  bullmq.createBullWorker,
  sqs.createSqsConsumer,
  rabbitmq.consumeRabbit,
  temporal.createTemporalTuner,
  pgBoss.workPgBoss,
  nestjs.AdapterWorker,
  nestjs.ConductorWorker,
  nestjs.FLYBALL_CONTROLLER,
  nestjs.FlyballModule,
  nestjs.QueueWorker,
  telemetry.createTelemetryHandler,
  prometheus.registerPrometheusMetrics,
  opentelemetry.registerOpenTelemetryMetrics,
];

/** Compiles only while the type has all these members. */
type Has<Type, Keys extends keyof Type> = Keys;

export type Members = [
  core.Classify,
  Has<core.Result, 'ok'>,
  Has<core.Verdict, 'outcome' | 'retryAfterMs' | 'unrelatedToLoad'>,
  Has<core.Controller, 'close' | 'off' | 'on' | 'snapshot'>,
  Has<
    core.ControllerOptions,
    | 'clock'
    | 'configureLane'
    | 'cpuTarget'
    | 'growth'
    | 'heapPause'
    | 'heapTarget'
    | 'maxCapacity'
    | 'maxLoopDelayMs'
    | 'maxPauseMs'
    | 'memoryLimitBytes'
    | 'memoryPause'
    | 'memoryTarget'
    | 'minCapacity'
    | 'sampler'
    | 'shrink'
    | 'store'
    | 'tickMs'
  >,
  Has<core.Decision, 'applied' | 'at' | 'boundBy' | 'evidence' | 'from' | 'lane' | 'reason' | 'routine' | 'to'>,
  Has<core.FinishedTask, 'lane' | 'outcome' | 'residenceMs' | 'serviceMs'>,
  Has<core.Notice, 'code' | 'evidence' | 'lane' | 'message'>,
  Has<core.CloseOptions, 'timeoutMs'>,
  Has<core.CloseReport, 'running' | 'waiting'>,
  Has<core.LaneChanges, 'concurrency' | 'maxConcurrency' | 'minConcurrency' | 'quotas' | 'rate'>,
  Has<
    core.LaneOptions,
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'shared'
    | 'timeoutMs'
  >,
  core.Mode,
  Has<core.LearnedState, 'at' | 'keys' | 'law' | 'limit' | 'quotas' | 'retryAfter' | 'version'>,
  core.Cost,
  Has<core.Quota, 'limit' | 'perMs' | 'unit'>,
  Has<
    core.ControllerSnapshot,
    'anomalies' | 'capacity' | 'cpu' | 'heap' | 'lanes' | 'memory' | 'paused' | 'pools' | 'used'
  >,
  core.Health,
  Has<
    core.KeySnapshot,
    | 'advice'
    | 'boundBy'
    | 'evidence'
    | 'inFlight'
    | 'key'
    | 'limit'
    | 'outageMs'
    | 'reason'
    | 'retrying'
    | 'serviceMs'
    | 'stalledMs'
    | 'waiting'
  >,
  Has<
    core.LaneSnapshot,
    | 'advice'
    | 'boundBy'
    | 'evidence'
    | 'health'
    | 'inFlight'
    | 'keys'
    | 'limit'
    | 'mode'
    | 'name'
    | 'oldestSlotAgeMs'
    | 'outcomes'
    | 'polls'
    | 'pool'
    | 'quotas'
    | 'reason'
    | 'reserved'
    | 'residenceMs'
    | 'retrying'
    | 'serviceMs'
    | 'shared'
    | 'shed'
    | 'waiting'
  >,
  Has<core.Task, 'signal' | 'spent'>,
  Has<core.Advice, 'boundBy' | 'evidence' | 'limit' | 'perSecond' | 'reason' | 'settled'>,
  core.BoundBy,
  Has<core.Law, 'first' | 'learned' | 'pulse' | 'record'>,
  core.LawFactory,
  Has<core.LawSettings, 'learned' | 'max' | 'min' | 'observing' | 'random' | 'runningSince' | 'start' | 'wall'>,
  core.Outcome,
  Has<core.Pulse, 'heldBy' | 'inFlight' | 'limit' | 'now' | 'oldestMs'>,
  Has<
    core.Sample,
    | 'heldBy'
    | 'inFlight'
    | 'inFlightAtStart'
    | 'latencyMs'
    | 'limit'
    | 'now'
    | 'ordinal'
    | 'outcome'
    | 'replacedSuccess'
    | 'retryAfterMs'
  >,
  Has<
    core.KeyedLimiter,
    'close' | 'idle' | 'keySnapshot' | 'learned' | 'map' | 'pause' | 'resume' | 'run' | 'snapshot' | 'update'
  >,
  Has<
    core.KeyedMapOptions<never>,
    'cost' | 'key' | 'maxBuffered' | 'onProgress' | 'ordered' | 'priority' | 'signal' | 'tenant'
  >,
  Has<core.KeyedChanges, 'concurrency' | 'maxConcurrency' | 'maxTotal' | 'minConcurrency' | 'quotas' | 'rate'>,
  Has<
    core.KeyedLimiterOptions,
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'giveUpAfterMs'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'maxKeys'
    | 'maxTotal'
    | 'maxWaitMs'
    | 'maxWaiting'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'retry'
    | 'shared'
    | 'timeoutMs'
  >,
  Has<core.Limiter, 'close' | 'idle' | 'learned' | 'map' | 'pause' | 'resume' | 'run' | 'snapshot' | 'update' | 'wrap'>,
  Has<core.MapOptions, 'cost' | 'maxBuffered' | 'onProgress' | 'ordered' | 'priority' | 'signal' | 'tenant'>,
  Has<core.Settled<never, never>, 'error' | 'index' | 'item' | 'ok' | 'value'>,
  Has<
    core.LimiterOptions,
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'giveUpAfterMs'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'maxWaitMs'
    | 'maxWaiting'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'retry'
    | 'shared'
    | 'timeoutMs'
  >,
  Has<core.RunOptions, 'cost' | 'maxWaitMs' | 'priority' | 'signal' | 'tenant'>,
  Has<core.Progress, 'done' | 'failed' | 'rate' | 'remainingMs' | 'total'>,
  Has<core.RetryOptions, 'attempts' | 'baseMs' | 'maxElapsedMs' | 'maxMs'>,
  Has<core.Clock, 'after' | 'now' | 'wall'>,
  core.Sampler,
  Has<
    http.FetchOptions,
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'fetch'
    | 'giveUpAfterMs'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'maxKeys'
    | 'maxTotal'
    | 'maxWaitMs'
    | 'maxWaiting'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'perRequest'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'retry'
    | 'shared'
    | 'timeoutMs'
  >,
  Has<http.LimitedFetch, 'limiter'>,
  Has<
    http.LimitRequestsOptions,
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'giveUpAfterMs'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'maxKeys'
    | 'maxTotal'
    | 'maxWaitMs'
    | 'maxWaiting'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'perRequest'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'retry'
    | 'shared'
    | 'timeoutMs'
  >,
  Has<http.RequestLimiter, 'limiter'>,
  Has<http.LoadShedder, 'limiter'>,
  Has<
    http.ShedLoadOptions,
    | 'concurrency'
    | 'controller'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'maxWaitMs'
    | 'maxWaiting'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'pool'
    | 'priority'
    | 'quotas'
    | 'rate'
    | 'shared'
    | 'skip'
    | 'tenant'
  >,
  Has<worker.FailedReport<never>, 'error' | 'job' | 'result'>,
  Has<
    worker.PollOptions,
    | 'gatherMs'
    | 'outageGraceMs'
    | 'paused'
    | 'pollIntervalMs'
    | 'pollWaitMs'
    | 'pollers'
    | 'reportRetryMs'
    | 'requestTimeoutMs'
    | 'standbyWaitMs'
  >,
  Has<
    worker.WorkerOptions<never>,
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'cost'
    | 'gatherMs'
    | 'handler'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'onReportFailed'
    | 'outageGraceMs'
    | 'paused'
    | 'pollIntervalMs'
    | 'pollWaitMs'
    | 'pollers'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'reportRetryMs'
    | 'requestTimeoutMs'
    | 'shared'
    | 'source'
    | 'standbyWaitMs'
    | 'timeoutMs'
  >,
  Has<worker.Inbox<never>, 'deliver' | 'lose' | 'pollIn'>,
  Has<worker.PollRequest, 'count' | 'waitMs'>,
  Has<worker.QueueServer, 'backlogs' | 'maxStandby'>,
  Has<
    worker.Source<never>,
    | 'afterClose'
    | 'alwaysWaits'
    | 'attachInbox'
    | 'backlog'
    | 'backlogEveryMs'
    | 'cutOff'
    | 'handBack'
    | 'handBackCosts'
    | 'heartbeat'
    | 'holdsBack'
    | 'isFinal'
    | 'maxBatch'
    | 'mayRerun'
    | 'poll'
    | 'postpone'
    | 'queue'
    | 'queuedAt'
    | 'renew'
    | 'renewEveryMs'
    | 'report'
    | 'server'
    | 'stopWaiting'
  >,
  Has<worker.Worker, 'close' | 'learned' | 'pause' | 'resume' | 'snapshot' | 'update'>,
  pool.PoolLink,
  Has<pool.PoolSnapshot, 'inUse' | 'name' | 'reserved' | 'safetyMargin' | 'size' | 'utilisation' | 'waiters'>,
  Has<pool.CustomPool, 'size' | 'usage'>,
  Has<pool.PoolUsage, 'inUse' | 'progress' | 'waiters'>,
  Has<pool.LinkOptions, 'connectionsPerTask' | 'deadlockMs' | 'heartbeatMs' | 'name' | 'safetyMargin'>,
  Has<pool.ServerLimit, 'allowed' | 'limitedBy' | 'needed' | 'open'>,
  Has<pool.ServerLimitOptions, 'query' | 'replicas'>,
  Has<pool.AutoSizeOptions, 'connectionsPerTask' | 'safetyMargin' | 'tasks'>,
  Has<store.Store, 'load' | 'save'>,
  redis.SharedLimit,
  redis.RedisClient,
  Has<redis.RedisStoreOptions, 'prefix'>,
  Has<redis.ShareOptions, 'maxConcurrency' | 'prefix' | 'quotas' | 'whenUnreachable'>,
  Has<config.Config, 'configure' | 'poolSize' | 'warnings'>,
  Has<
    conductor.ConductorOptions,
    | 'classify'
    | 'concurrency'
    | 'connectTimeoutMs'
    | 'controller'
    | 'domain'
    | 'keyId'
    | 'keySecret'
    | 'law'
    | 'learned'
    | 'leaseExtendEnabled'
    | 'maxConcurrency'
    | 'maxStandby'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'onReportFailed'
    | 'outageGraceMs'
    | 'overwriteTaskDef'
    | 'paused'
    | 'pollInterval'
    | 'pollTimeout'
    | 'pool'
    | 'proxyUrl'
    | 'quotas'
    | 'rate'
    | 'refreshTokenInterval'
    | 'registerTaskDef'
    | 'reportRetryMs'
    | 'requestTimeoutMs'
    | 'sdk'
    | 'serverUrl'
    | 'shared'
    | 'timeoutMs'
    | 'tlsCaPath'
    | 'tlsCertPath'
    | 'tlsInsecure'
    | 'tlsKeyPath'
    | 'workerId'
    | 'workers'
  >,
  Has<conductor.FailedUpdate, 'error' | 'result' | 'task'>,
  Has<conductor.ConductorWorkers, 'close' | 'learned' | 'pause' | 'resume' | 'snapshot' | 'update'>,
  Has<conductor.ConductorContext, 'callbackAfter' | 'log' | 'signal' | 'spent'>,
  Has<conductor.ConductorResult, 'callbackAfterSeconds' | 'logs' | 'outputData' | 'reasonForIncompletion' | 'status'>,
  Has<
    conductor.ConductorTask,
    | 'correlationId'
    | 'domain'
    | 'externalInputPayloadStoragePath'
    | 'inputData'
    | 'outputData'
    | 'pollCount'
    | 'responseTimeoutSeconds'
    | 'retryCount'
    | 'scheduledTime'
    | 'taskDefName'
    | 'taskDefinition'
    | 'taskId'
    | 'taskType'
    | 'workflowInstanceId'
  >,
  Has<
    conductor.ConductorWorker,
    | 'classify'
    | 'concurrency'
    | 'cost'
    | 'domain'
    | 'execute'
    | 'law'
    | 'learned'
    | 'leaseExtendEnabled'
    | 'maxConcurrency'
    | 'minConcurrency'
    | 'mode'
    | 'overwriteTaskDef'
    | 'paused'
    | 'pollInterval'
    | 'pollTimeout'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'registerTaskDef'
    | 'shared'
    | 'taskDef'
    | 'taskDefName'
    | 'timeoutMs'
    | 'workerId'
  >,
  Has<kafka.KafkaRecord, 'headers' | 'key' | 'offset' | 'partition' | 'timestamp' | 'topic' | 'value'>,
  Has<kafka.Consumer, 'close' | 'closed' | 'learned' | 'snapshot' | 'update'>,
  Has<
    kafka.ConsumerSnapshot,
    | 'advice'
    | 'boundBy'
    | 'evidence'
    | 'health'
    | 'inFlight'
    | 'keys'
    | 'limit'
    | 'mode'
    | 'name'
    | 'oldestSlotAgeMs'
    | 'outcomes'
    | 'partitions'
    | 'polls'
    | 'pool'
    | 'quotas'
    | 'reason'
    | 'reserved'
    | 'residenceMs'
    | 'retrying'
    | 'serviceMs'
    | 'shared'
    | 'shed'
    | 'waiting'
  >,
  Has<
    kafka.KafkaOptions,
    | 'batchHandler'
    | 'batchSize'
    | 'classify'
    | 'client'
    | 'commitIntervalMs'
    | 'concurrency'
    | 'config'
    | 'controller'
    | 'deadLetter'
    | 'drainOnClose'
    | 'fromBeginning'
    | 'groupId'
    | 'handler'
    | 'law'
    | 'learned'
    | 'loadFactor'
    | 'maxBufferedBytes'
    | 'maxBufferedRecords'
    | 'maxConcurrency'
    | 'maxMetadataBytes'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'ordering'
    | 'outageGraceMs'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'retry'
    | 'revokeTimeoutMs'
    | 'shared'
    | 'timeoutMs'
    | 'topics'
  >,
  Has<
    bullmq.BullWorker,
    | 'close'
    | 'closing'
    | 'concurrency'
    | 'disconnect'
    | 'emit'
    | 'id'
    | 'isPaused'
    | 'isRunning'
    | 'keys'
    | 'learned'
    | 'listeners'
    | 'name'
    | 'off'
    | 'on'
    | 'pause'
    | 'resume'
    | 'run'
    | 'snapshot'
    | 'toKey'
    | 'update'
  >,
  Has<
    bullmq.BullWorkerOptions,
    | 'classify'
    | 'concurrency'
    | 'connection'
    | 'controller'
    | 'cost'
    | 'law'
    | 'learned'
    | 'limiter'
    | 'maxConcurrency'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'outageGraceMs'
    | 'pool'
    | 'prefix'
    | 'quotas'
    | 'rate'
    | 'settings'
    | 'shared'
    | 'timeoutMs'
  >,
  Has<
    sqs.SqsConsumer,
    | 'close'
    | 'emit'
    | 'learned'
    | 'listeners'
    | 'off'
    | 'on'
    | 'snapshot'
    | 'start'
    | 'status'
    | 'stop'
    | 'update'
    | 'updateOption'
  >,
  Has<
    sqs.SqsEvents,
    | 'aborted'
    | 'empty'
    | 'error'
    | 'message_processed'
    | 'message_received'
    | 'option_updated'
    | 'processing_error'
    | 'response_processed'
    | 'started'
    | 'stopped'
    | 'timeout_error'
    | 'waiting_for_polling_to_complete'
    | 'waiting_for_polling_to_complete_timeout_exceeded'
  >,
  Has<
    sqs.SqsConsumerOptions,
    | 'alwaysAcknowledge'
    | 'attributeNames'
    | 'authenticationErrorTimeout'
    | 'batchSize'
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'cost'
    | 'extendedAWSErrors'
    | 'handleMessage'
    | 'handleMessageBatch'
    | 'handleMessageTimeout'
    | 'heartbeatInterval'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'messageAttributeNames'
    | 'messageSystemAttributeNames'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'outageGraceMs'
    | 'pollingCompleteWaitTimeMs'
    | 'pollingWaitTimeMs'
    | 'pool'
    | 'postReceiveMessageCallback'
    | 'preReceiveMessageCallback'
    | 'queueUrl'
    | 'quotas'
    | 'rate'
    | 'region'
    | 'shared'
    | 'shouldDeleteMessages'
    | 'sqs'
    | 'strictReturn'
    | 'suppressFifoWarning'
    | 'terminateVisibilityTimeout'
    | 'timeoutMs'
    | 'useQueueUrlAsEndpoint'
    | 'visibilityTimeout'
    | 'waitTimeSeconds'
  >,
  Has<rabbitmq.RabbitConsumer, 'close' | 'learned' | 'snapshot' | 'update'>,
  rabbitmq.RabbitConnection,
  rabbitmq.RabbitHandler,
  Has<
    rabbitmq.RabbitOptions,
    | 'arguments'
    | 'channel'
    | 'classify'
    | 'concurrency'
    | 'consumerTag'
    | 'controller'
    | 'cost'
    | 'exclusive'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'noAck'
    | 'outageGraceMs'
    | 'pool'
    | 'prefetch'
    | 'priority'
    | 'quotas'
    | 'rate'
    | 'requeue'
    | 'requeueDelayMs'
    | 'setup'
    | 'shared'
    | 'socketOptions'
    | 'timeoutMs'
  >,
  Has<
    temporal.TemporalTunerOptions,
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'maxConcurrentLocalActivityExecutions'
    | 'maxConcurrentNexusTaskExecutions'
    | 'maxConcurrentWorkflowTaskExecutions'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'shared'
    | 'timeoutMs'
  >,
  Has<temporal.TemporalTuner, 'close' | 'interceptor' | 'learned' | 'run' | 'snapshot' | 'update' | 'workerOptions'>,
  pgBoss.PgBossHandler<never>,
  Has<pgBoss.PgBossJob, 'data' | 'expireInSeconds' | 'id' | 'name' | 'retryCount' | 'signal' | 'startedOn'>,
  Has<
    pgBoss.PgBossOptions,
    | 'batchSize'
    | 'burstWhenBatchFull'
    | 'burstWhenReadyExceeds'
    | 'classify'
    | 'concurrency'
    | 'controller'
    | 'cost'
    | 'groupConcurrency'
    | 'heartbeatRefreshSeconds'
    | 'includeMetadata'
    | 'law'
    | 'learned'
    | 'localConcurrency'
    | 'maxConcurrency'
    | 'maxPriority'
    | 'minConcurrency'
    | 'minPriority'
    | 'mode'
    | 'name'
    | 'orderByCreatedOn'
    | 'outageGraceMs'
    | 'perJobResults'
    | 'pollingIntervalSeconds'
    | 'pool'
    | 'priority'
    | 'quotas'
    | 'rate'
    | 'shared'
    | 'timeoutMs'
  >,
  Has<
    nestjs.ConductorWorkerOptions,
    | 'classify'
    | 'concurrency'
    | 'cost'
    | 'domain'
    | 'law'
    | 'learned'
    | 'leaseExtendEnabled'
    | 'maxConcurrency'
    | 'minConcurrency'
    | 'mode'
    | 'overwriteTaskDef'
    | 'paused'
    | 'pollInterval'
    | 'pollTimeout'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'registerTaskDef'
    | 'shared'
    | 'taskDef'
    | 'taskDefName'
    | 'timeoutMs'
    | 'workerId'
  >,
  Has<
    nestjs.QueueWorkerOptions,
    | 'classify'
    | 'concurrency'
    | 'cost'
    | 'gatherMs'
    | 'law'
    | 'learned'
    | 'maxConcurrency'
    | 'minConcurrency'
    | 'mode'
    | 'name'
    | 'onReportFailed'
    | 'outageGraceMs'
    | 'paused'
    | 'pollIntervalMs'
    | 'pollWaitMs'
    | 'pollers'
    | 'pool'
    | 'quotas'
    | 'rate'
    | 'reportRetryMs'
    | 'requestTimeoutMs'
    | 'shared'
    | 'source'
    | 'standbyWaitMs'
    | 'timeoutMs'
  >,
  nestjs.FlyballModuleAsyncOptions,
  Has<nestjs.FlyballModuleOptions, 'conductor' | 'config' | 'controllerOptions' | 'drainTimeoutMs' | 'mode' | 'store'>,
  Has<telemetry.TelemetryHandler, 'close'>,
  Has<telemetry.TelemetryOptions, 'basePath' | 'controller' | 'healthy' | 'maxLanes'>,
  Has<prometheus.PrometheusOptions, 'controller' | 'maxLanes' | 'registry'>,
  Has<opentelemetry.OpenTelemetryOptions, 'controller' | 'maxLanes' | 'meterProvider'>,
];
