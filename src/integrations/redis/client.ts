import { createHash } from 'node:crypto';
import { messageOf } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { connected, isConnecting } from './connection.ts';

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

/** It looks for a script's key in the wrong argument, and so would send the script to a random node. */
interface NodeRedis4Cluster {
  sendCommand(firstKey: string | undefined, isReadonly: boolean, command: string[]): Promise<unknown>;
}

const isNodeRedis4Cluster = (client: object): client is NodeRedis4Cluster =>
  'masters' in client && 'commandsExecutor' in client;

function send(
  client: RedisClient,
  command: 'eval' | 'evalsha',
  script: string,
  keys: string[],
  values: string[],
): Promise<unknown> {
  if ('evalsha' in client) return client[command](script, keys.length, ...keys, ...values);
  if (isNodeRedis4Cluster(client))
    return client.sendCommand(keys[0], false, [command, script, `${keys.length}`, ...keys, ...values]);
  return client[command === 'eval' ? command : 'evalSha'](script, { keys, arguments: values });
}

/** The script must return a string. It is sent whole to a server that does not know it, as after a restart. */
export function defineScript(source: string): Script {
  const sha = createHash('sha1').update(source).digest('hex');
  return async (client, keys, values) => {
    // With no wait otherwise, so that a lane's last command is ahead of whatever closes the client.
    if (isConnecting(client, keys[0]!)) await connected(client, keys[0]!);
    try {
      return String(await send(client, 'evalsha', sha, keys, values));
    } catch (error) {
      if (!messageOf(error).includes('NOSCRIPT')) throw error;
      return String(await send(client, 'eval', source, keys, values));
    }
  };
}
