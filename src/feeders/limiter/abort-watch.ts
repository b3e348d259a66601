/** A call, or anything else that a caller's signal may end. */
export interface Abortable {
  readonly owner: { abort(call: Abortable, reason: unknown): void };
}

// One listener for each signal, however many calls share it: Node's own listener list is linear and warns past ten.
const bySignal = new WeakMap<AbortSignal, Set<Abortable>>();

function onAbort(event: Event): void {
  const signal = event.target as AbortSignal;
  for (const call of bySignal.get(signal) ?? []) call.owner.abort(call, signal.reason);
}

export function watchSignal(signal: AbortSignal, call: Abortable): void {
  if (bySignal.get(signal)?.add(call)) return;
  bySignal.set(signal, new Set([call]));
  signal.addEventListener('abort', onAbort);
}

export function unwatchSignal(signal: AbortSignal, call: Abortable): void {
  const calls = bySignal.get(signal);
  if (!calls?.delete(call) || calls.size > 0) return;
  bySignal.delete(signal);
  signal.removeEventListener('abort', onAbort);
}
