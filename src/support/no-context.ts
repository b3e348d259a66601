import { AsyncResource } from 'node:async_hooks';

let atLoad: AsyncResource | undefined;

// Node 20 has no way to ask for an empty async context, so the one in which flyball was loaded is kept.
void Promise.resolve().then(() => (atLoad = new AsyncResource('flyball')));

/** For a timer that serves every lane: it must not carry on the `AsyncLocalStorage` of whoever first caused it. */
export function inNoContext(action: () => void): void {
  if (atLoad === undefined) action();
  else atLoad.runInAsyncScope(action);
}
