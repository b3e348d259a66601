let listeners: Set<() => void> | undefined;

/** Calls `listener` if the event loop runs dry, and returns its cancel. It keeps nothing alive. */
export function onBeforeExit(listener: () => void): () => void {
  if (listeners === undefined) {
    const all = new Set<() => void>();
    listeners = all;
    process.on('beforeExit', () => all.forEach((each) => each()));
  }
  listeners.add(listener);
  return () => listeners?.delete(listener);
}
