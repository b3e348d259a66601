import { createHash } from 'node:crypto';
import { messageOf } from '../support/errors.ts';
import * as check from '../support/option-checks.ts';

interface IoRedis {
  evalsha(sha: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
  eval(source: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
}

interface NodeRedis {
  evalSha(sha: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
  eval(source: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

/** A client or a cluster of ioredis or of node-redis. It stays the caller's to connect and to close. */
export type RedisClient = IoRedis | NodeRedis;

export const clientRule: check.Rule = check.rule('a client of ioredis or node-redis', (value) =>
  ['evalsha', 'evalSha'].some((method) => typeof Object(value)[method] === 'function'),
);

export const prefixRule: check.Rule = check.rule(
  'a string with no braces',
  (value) => typeof value === 'string' && !/[{}]/.test(value),
);

/** Part of every key. A release that changes what a key holds in a way that older ones cannot follow raises it. */
const KEY_VERSION = 1;

/** The braces keep one lane's keys on one node of a cluster. */
export function keyOf(prefix: string | undefined, lane: string, part: string): string {
  return `${prefix ?? 'flyball'}:v${KEY_VERSION}:{${lane.replaceAll(/[%{}]/g, encodeURIComponent)}}:${part}`;
}

export type Script = (client: RedisClient, keys: string[], values: string[]) => Promise<string>;

/** The script must return a string. It is sent whole to a server that does not know it, as after a restart. */
export function defineScript(source: string): Script {
  const sha = createHash('sha1').update(source).digest('hex');
  return async (client, keys, values) => {
    const [flat, named] = [[keys.length, ...keys, ...values] as const, { keys, arguments: values }];
    try {
      return String(await ('evalsha' in client ? client.evalsha(sha, ...flat) : client.evalSha(sha, named)));
    } catch (error) {
      if (!messageOf(error).includes('NOSCRIPT')) throw error;
      return String(await ('evalsha' in client ? client.eval(source, ...flat) : client.eval(source, named)));
    }
  };
}
