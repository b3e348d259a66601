/** Readings this close together, on average, mean that the clock is a large part of the work being done. */
const DENSE_MS = 0.002;
/** Density is judged over this many readings, and one reading then serves as many callers. */
const BATCH = 16;

/**
 * A clock reading costs as much as a fifth of an empty task. Past half a million readings a second, one serves a few
 * callers in a row, so an error is about 30 µs. None outlives the current turn of the event loop.
 */
export function thriftyNow(read: () => number, atEndOfTurn: (action: () => void) => void): () => number {
  // Fields rather than variables, since V8 updates a field's number in place.
  const state = { time: 0.5, batchStart: -Infinity, left: 0, dense: false, watching: false };
  const endTurn = (): void => {
    state.dense = false;
    state.watching = false;
  };

  function endBatch(): void {
    state.dense = state.time - state.batchStart < DENSE_MS * BATCH;
    state.batchStart = state.time;
    state.left = BATCH;
    if (!state.dense || state.watching) return;
    state.watching = true;
    atEndOfTurn(endTurn);
  }

  return () => {
    if (--state.left > 0 && state.dense) return state.time;
    state.time = read();
    if (state.left <= 0) endBatch();
    return state.time;
  };
}
