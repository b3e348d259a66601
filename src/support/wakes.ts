/** A lane, as the queue of wakes sees it. */
export interface Sleeper {
  /** True while it is in the queue. Only this module sets it. */
  wakeIsDue: boolean;
  /** Starts what it can. `now` is left out when it may be stale. */
  runWake(now?: number): void;
}

// One queue for the process, since lanes of different controllers may share a pool. A lane is in it once at most.
const due: Sleeper[] = [];
let running = false;

/** Queues a wake, for a caller whose own counts are not yet straight. `runWakes` or `wake` must follow. */
export function wakeLater(sleeper: Sleeper): void {
  if (sleeper.wakeIsDue) return;
  sleeper.wakeIsDue = true;
  due.push(sleeper);
}

/** Wakes a lane after those that are due. Wakes never nest: one asked for during another runs when that ends. */
export function wake(sleeper: Sleeper, now?: number): void {
  if (running || due.length > 0) {
    wakeLater(sleeper);
  } else {
    running = true;
    try {
      sleeper.runWake(now);
    } finally {
      running = false;
    }
  }
  runWakes();
}

export function runWakes(): void {
  if (running || due.length === 0) return;
  running = true;
  let done = 0;
  try {
    for (const sleeper of due) {
      done++;
      sleeper.wakeIsDue = false;
      sleeper.runWake();
    }
  } finally {
    due.splice(0, done);
    running = false;
  }
}
