export {
  AdapterWorker,
  ConductorWorker,
  type ConductorWorkerOptions,
  QueueWorker,
  type QueueWorkerOptions,
} from './decorators.ts';
export { FLYBALL_CONTROLLER, FlyballModule } from './module.ts';
export type { FlyballModuleAsyncOptions, FlyballModuleOptions } from './options.ts';
