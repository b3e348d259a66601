const listeners = new Map<string, Set<() => void>>();

/** One listener on the process serves all, since Node warns of more than ten. */
function listen(event: 'beforeExit' | 'exit', listener: () => void): () => void {
  const all = listeners.get(event) ?? new Set();
  if (!listeners.has(event)) process.on(event, () => all.forEach((each) => each()));
  listeners.set(event, all.add(listener));
  return () => all.delete(listener);
}

/** Calls `listener` if the event loop runs dry, and returns its cancel. It keeps nothing alive. */
export const onBeforeExit = (listener: () => void): (() => void) => listen('beforeExit', listener);

/** The same for `process.exit()` or a crash, after which only synchronous work is done. */
export const onExit = (listener: () => void): (() => void) => listen('exit', listener);
