export type { FailedReport, PollOptions, WorkerOptions } from './options.ts';
export type { Inbox, PollRequest, QueueServer, Source } from './source.ts';
export { createWorker, type Worker } from './worker.ts';
