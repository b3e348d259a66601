/** The heap in use after a full collection. It needs `--expose-gc`. */
export function liveBytes(): number {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}
