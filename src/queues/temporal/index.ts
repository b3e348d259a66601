export type { TemporalTunerOptions } from './options.ts';
export { createTemporalTuner, type TemporalTuner } from './tuner.ts';
