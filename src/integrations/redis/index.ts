export type { SharedLimit } from '../../core/gates/shared-gate.ts';
export type { RedisClient } from './client.ts';
export { type RedisStoreOptions, redisStore } from './redis-store.ts';
export { type ShareOptions, shareThrough } from './share-through.ts';
