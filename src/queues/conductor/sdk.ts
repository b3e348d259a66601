// Makes the official SDK's getTaskContext() work inside workers that flyball runs, without depending on the SDK.
// Its ESM and CommonJS builds each keep the context in an AsyncLocalStorage of their own, and nothing tells
// which build a worker uses, so one context is entered in every copy that the program can see.
import { AsyncLocalStorage } from 'node:async_hooks';
import { realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../../support/errors.ts';
import type { TaskLog } from './types.ts';

const PACKAGE = '@io-orkes/conductor-javascript';
const COMMONJS_BUILD = /[\\/]@io-orkes[\\/]conductor-javascript[\\/]dist[\\/]index\.js$/;

/** What a worker left in the SDK's `TaskContext`. */
export interface SdkContext {
  getLogs(): TaskLog[];
  getOutput(): Record<string, unknown> | undefined;
  getCallbackAfterSeconds(): number | undefined;
}

/** The SDK's module, as far as flyball uses it. */
export interface SdkModule {
  getTaskContext(): unknown;
  TaskContext: new (task: never) => SdkContext;
}

export interface SdkBridge {
  open(task: object): SdkContext;
  run<Value>(context: SdkContext, action: () => Value): Value;
}

/** The CommonJS file of each copy: those loaded, and those that the program, its folder or flyball would load. */
function installedCopies(): Set<string> {
  const loaded = Object.keys(createRequire(import.meta.url).cache).filter((path) => COMMONJS_BUILD.test(path));
  const origins = [() => realpathSync(process.argv[1] ?? ''), () => join(process.cwd(), '_'), () => import.meta.url];
  const resolved = origins.flatMap((origin) => {
    try {
      return [createRequire(origin()).resolve(PACKAGE)];
    } catch {
      return [];
    }
  });
  return new Set([...loaded, ...resolved]);
}

async function loadBuilds(path: string): Promise<SdkModule[]> {
  const esm: SdkModule = await import(pathToFileURL(path.replace(/\.js$/, '.mjs')).href);
  return [esm, createRequire(path)(path)];
}

/** The SDK exports no way into its storage, so this watches which one `getTaskContext` reads, for that one call. */
function storageOf(sdk: SdkModule): AsyncLocalStorage<unknown> {
  const { prototype } = AsyncLocalStorage;
  // oxlint-disable-next-line unbound-method -- put back below
  const { getStore } = prototype;
  prototype.getStore = function (this: unknown) {
    return this;
  };
  try {
    const storage = sdk.getTaskContext();
    if (storage instanceof AsyncLocalStorage) return storage;
    throw new Error('this release keeps its context in a way that flyball does not know');
  } finally {
    prototype.getStore = getStore;
  }
}

/** Nothing if there is no SDK, or none that has a task context. Never rejects. */
export async function bridgeSdk(
  given: SdkModule | undefined,
  warn: (message: string) => void,
): Promise<SdkBridge | undefined> {
  const storages = new Set<AsyncLocalStorage<unknown>>();
  let Context: SdkModule['TaskContext'] | undefined;
  const loaders = given ? [() => [given]] : [...installedCopies()].map((path) => () => loadBuilds(path));
  for (const load of loaders) {
    try {
      for (const sdk of await load()) {
        if (typeof sdk.getTaskContext !== 'function') continue;
        storages.add(storageOf(sdk));
        Context ??= sdk.TaskContext;
      }
    } catch (error) {
      warn(`getTaskContext() of ${PACKAGE} may return nothing: ${messageOf(error)}. Use execute's second argument.`);
    }
  }
  const Found = Context;
  if (!Found) return undefined;
  return {
    open: (task) => new Found(task as never),
    run: (context, action) => [...storages].reduce((inner, storage) => () => storage.run(context, inner), action)(),
  };
}
