export { type BullWorker, type BullWorkerOptions, createBullWorker } from './worker.ts';
