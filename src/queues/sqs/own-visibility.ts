// A handler may set its message's visibility through any client, and SQS gives no way to read that back.
import { ChangeMessageVisibilityBatchCommand, ChangeMessageVisibilityCommand } from '@aws-sdk/client-sqs';

/** The oldest are forgotten past this many. */
const MOST_RECEIPTS = 10_000;

/** The receipts whose visibility the program has set itself, which no extension may overwrite. */
export const setByProgram = new Set<string | undefined>();
/** The consumer's own commands. */
export const extensions = new WeakSet<object>();

interface Entry {
  readonly ReceiptHandle?: string | undefined;
}

for (const { prototype } of [ChangeMessageVisibilityCommand, ChangeMessageVisibilityBatchCommand]) {
  const resolve = Reflect.get(prototype, 'resolveMiddleware');
  Reflect.set(
    prototype,
    'resolveMiddleware',
    function (this: { input: Entry & { Entries?: Entry[] } }, ...args: unknown[]) {
      for (const { ReceiptHandle } of extensions.has(this) ? [] : (this.input.Entries ?? [this.input])) {
        setByProgram.add(ReceiptHandle);
        if (setByProgram.size > MOST_RECEIPTS) setByProgram.delete(setByProgram.values().next().value);
      }
      return Reflect.apply(resolve, this, args);
    },
  );
}
