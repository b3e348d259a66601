export type { PoolLink, PoolSnapshot } from '../../core/pool-link.ts';
export type { CustomPool, PoolUsage } from './gauges.ts';
export { type LinkOptions, linkPool } from './link.ts';
export { checkServerLimit, type ServerLimit, type ServerLimitOptions } from './server-limit.ts';
export { type AutoSizeOptions, autoPoolSize } from './sizing.ts';
