import { internalsOf, type Lane, pickLaneOptions, pricing } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { WorkerRegistry } from '../../feeders/worker/registry.ts';
import { openWorker, type Worker } from '../../feeders/worker/worker.ts';
import { Broker } from './broker.ts';
import { type RabbitJob, redirectSettlements } from './job.ts';
import { checkConnection, type RabbitConnection, type RabbitHandler, type RabbitOptions, RULES } from './options.ts';
import { RabbitSource } from './source.ts';

/** A poll sends the broker nothing but room, so nothing is gathered and any number may wait. */
const POLLING = { gatherMs: 0, pollIntervalMs: 5, pollWaitMs: 250, pollers: 1024 };
const REQUEST_TIMEOUT_MS = 30_000;

export type RabbitConsumer = Worker;

/** Stands for amqplib's `prefetch` and `consume`, on a channel of its own. It starts at once. */
export function consumeRabbit(
  connection: RabbitConnection,
  queue: string,
  handler: RabbitHandler,
  options: RabbitOptions = {},
): RabbitConsumer {
  checkConnection(connection);
  check.checkValue('consumeRabbit: the queue name', queue, check.text);
  check.checkValue('consumeRabbit: the handler', handler, check.callback);
  check.checkOptions('consumeRabbit', options, RULES);
  const { channel, outageGraceMs, prefetch, maxConcurrency = Infinity, minConcurrency = 1 } = options;
  const broker = new Broker(connection, options.socketOptions);
  const internals = internalsOf(options.controller);
  const { worker, lane } = openWorker<RabbitJob, unknown>({
    name: WorkerRegistry.of(internals).freeName(queue),
    concurrency: prefetch && Math.min(maxConcurrency, Math.max(minConcurrency, prefetch)),
    ...pickLaneOptions(options),
    ...POLLING,
    // A report lasts as long as its requeue is delayed.
    requestTimeoutMs: REQUEST_TIMEOUT_MS + (options.requeueDelayMs ?? 0),
    outageGraceMs,
    ...pricing(options, ({ delivery }: RabbitJob) => delivery.message),
    source: new RabbitSource(broker, queue, options, internals.clock, (): Lane => lane),
    handler(job, task) {
      job.startedAt = internals.clock.now();
      return channel ? job.runUntilSettled(handler, task) : handler(job.delivery.message, task);
    },
  });
  if (channel) redirectSettlements(channel);
  return worker;
}
