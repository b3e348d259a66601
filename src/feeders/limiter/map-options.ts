import type { Cost, Rank, Task } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { RANK_RULES } from './options.ts';
import type { Progress } from './progress.ts';

// oxlint-disable-next-line typescript/no-explicit-any -- so that options which name no item type suit any map
export interface MapOptions<Item = any> extends Rank {
  /** What an item will use of the `quotas` that have a `unit`. */
  cost?: ((item: Item, index: number) => Cost) | undefined;
  /** How large an item is, in any unit, so that the law compares like with like. */
  size?: ((item: Item, index: number) => number) | undefined;
  /** Default true: results come in input order. False yields them as they complete. */
  ordered?: boolean | undefined;
  /** The most items taken from the input and not yet yielded. Default: 4 times the limit, or 2 times if not ordered. */
  maxBuffered?: number | undefined;
  /** Aborts the items that are running, and throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Starts no more items. The map yields all that it has started, and then ends. */
  stop?: AbortSignal | undefined;
  /** Called each time that an item finishes. */
  onProgress?: ((progress: Progress) => unknown) | undefined;
}

/** `settle` is kept apart, since it changes the type of what a map yields. */
export type AllMapOptions = MapOptions & { settle?: boolean | undefined };

/** What `map` yields with `settle: true`. */
export type Settled<Item, Value> = { readonly item: Item; readonly index: number } & (
  | { readonly ok: true; readonly value: Value; readonly error?: undefined }
  | { readonly ok: false; readonly value?: undefined; readonly error: unknown }
);

export type Input<Item> = Iterable<Item> | AsyncIterable<Item>;

export type Mapper<Item, Value> = (item: Item, task: Task, index: number) => Value | PromiseLike<Value>;

export const MAP_RULES: check.Rules<AllMapOptions> = {
  cost: check.callback,
  size: check.callback,
  ordered: check.flag,
  maxBuffered: check.count,
  signal: check.signal,
  stop: check.signal,
  settle: check.flag,
  onProgress: check.callback,
  ...RANK_RULES,
};

const iterableRule = check.rule(
  'an iterable or an async iterable',
  (value) => Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value),
);

export function checkMapArguments(items: unknown, mapper: unknown): void {
  check.checkValue('map: the input', items, iterableRule);
  check.checkValue('map: the mapper', mapper, check.callback);
}
