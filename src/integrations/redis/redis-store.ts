import { type LearnedState, LIFE_MS, type Store } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { clientRule, defineScript, keyOf, prefixRule, type RedisClient } from './client.ts';

export interface RedisStoreOptions {
  /** Starts every key. Default `flyball`. */
  prefix?: string | undefined;
}

// The two clients spell their commands' options differently, and scripts alike.
const get = defineScript("return redis.call('GET', KEYS[1]) or 'null'");
// During a rolling upgrade, a newer flyball may have saved since this lane loaded.
const set = defineScript(`
local _, old = pcall(cjson.decode, redis.call('GET', KEYS[1]) or 'null')
local isNewer = type(old) == 'table' and type(old.version) == 'number' and old.version > cjson.decode(ARGV[1]).version
if not isNewer then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return ''`);

/** Keeps what each lane learns in a key of its own. The replica that saved last is the one that the next starts from. */
export function redisStore(redis: RedisClient, options: RedisStoreOptions = {}): Store {
  check.checkValue('redisStore: the client', redis, clientRule);
  check.checkOptions('redisStore', options, { prefix: prefixRule });
  const keys = (lane: string): string[] => [keyOf(options.prefix, lane, 'learned')];
  return {
    load: async (lane) => (JSON.parse(await get(redis, keys(lane), [])) as LearnedState | null) ?? undefined,
    async save(lanes) {
      await Promise.all(
        [...lanes].map(([lane, state]) => set(redis, keys(lane), [JSON.stringify(state), `${LIFE_MS}`])),
      );
    },
  };
}
