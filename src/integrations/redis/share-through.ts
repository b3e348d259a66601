import { checkQuotas, type Quota, quotasRule, type SharedLimit } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { clientRule, keyOf, prefixRule, type RedisClient } from './client.ts';
import { Member, type WhenUnreachable } from './member.ts';
import type { Reply, Request } from './protocol.ts';
import { sync } from './sync-script.ts';

export interface ShareOptions {
  /** The most tasks running at once over all processes. Default: no bound. */
  maxConcurrency?: number | undefined;
  /** As a lane's `quotas`, but counted over all processes. Default: none. */
  quotas?: readonly Quota[] | undefined;
  /**
   * While Redis is away, `keep` (default) goes on with the last share of slots and only the quota that it has leased.
   * `hold` starts nothing. `split` keeps its slots and takes an equal part of each quota, which may pass the quota.
   */
  whenUnreachable?: WhenUnreachable | undefined;
  /** Starts every key. Default `flyball`. */
  prefix?: string | undefined;
}

const RULES: check.Rules<ShareOptions> = {
  maxConcurrency: check.count,
  quotas: quotasRule,
  whenUnreachable: check.oneOf('keep', 'hold', 'split'),
  prefix: prefixRule,
};

/** For a lane's `shared` option. One result may serve many lanes: each name has limits of its own. */
export function shareThrough(redis: RedisClient, options: ShareOptions = {}): SharedLimit {
  check.checkValue('shareThrough: the client', redis, clientRule);
  check.checkOptions('shareThrough', options, RULES);
  const { maxConcurrency: cap, whenUnreachable = 'keep', prefix } = options;
  const quotas = checkQuotas('shareThrough', options.quotas ?? []);
  return {
    join(lane, name) {
      const keys = [keyOf(prefix, name, 'fleet'), keyOf(prefix, name, 'calls')];
      const send = async (request: Request, calls: string): Promise<Reply> =>
        JSON.parse(await sync(redis, keys, [JSON.stringify(request), calls])) as Reply;
      return new Member(lane, { cap, quotas }, whenUnreachable, send);
    },
  };
}
