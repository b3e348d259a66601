import { badOption } from '../../support/option-checks.ts';

export const OWNER = 'consumeKafka';

export type Config = Readonly<Record<string, unknown>>;

export interface Subscription {
  readonly groupId: string;
  readonly topics: readonly (string | RegExp)[];
  readonly fromBeginning: boolean | undefined;
  readonly config: Config;
}

export const AUTO_COMMIT = 'It would commit records that have not finished, and a crash would lose them.';

/** Refuses a client setting that differs from what the engine needs. librdkafka takes `'false'` for `false`. */
export function requireSetting({ config }: Subscription, key: string, needed: unknown, why: string): void {
  const given = config[key];
  if (given === undefined || given === needed || given === JSON.stringify(needed)) return;
  throw badOption(`${OWNER}: config sets ${key}. ${why} Remove it.`);
}
