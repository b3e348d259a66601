export type { PoolLink, PoolSnapshot } from '../../core/index.ts';
export type { CustomPool, PoolUsage } from './gauges.ts';
export { type LinkOptions, linkPool } from './link.ts';
export { checkServerLimit, type ServerLimit, type ServerLimitOptions } from './server-limit.ts';
export { autoPoolSize, type AutoSizeOptions } from './sizing.ts';
