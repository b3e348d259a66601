export type { SharedLimit } from '../../core/index.ts';
export type { RedisClient } from './client.ts';
export { redisStore, type RedisStoreOptions } from './redis-store.ts';
export { type ShareOptions, shareThrough } from './share-through.ts';
