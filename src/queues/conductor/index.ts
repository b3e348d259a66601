export type { ConductorOptions, FailedUpdate } from './options.ts';
export { type ConductorWorkers, runConductorWorkers } from './run.ts';
export type { ConductorContext, ConductorResult, ConductorTask } from './types.ts';
export type { ConductorWorker } from './workers.ts';
