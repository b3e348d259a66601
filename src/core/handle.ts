import type { CompareOptions, CompareResult } from './compare.ts';
import { type CloseOptions, type CloseReport, checkCloseOptions } from './feeder.ts';
import type { Lane } from './lane/lane.ts';
import type { LaneChanges } from './lane/changes.ts';
import type { LearnedState } from './learned.ts';
import type { LaneSnapshot } from './snapshot.ts';

/** The controls of every limiter, worker and consumer. Its methods need no `this`, so they can be passed around. */
export interface LaneHandle<Changes = LaneChanges> {
  snapshot(this: void): LaneSnapshot;
  /** Plain JSON, for the `learned` option of a later run. */
  learned(this: void): LearnedState;
  /** Changes the lane while it runs. It throws on a value that creation would refuse, and then changes nothing. */
  update(this: void, changes: Changes): void;
  /** Alternates the lane as it is with a fixed number, on live work, and says which does better. */
  compare(this: void, options?: CompareOptions): Promise<CompareResult>;
  /** Starts no new work until `resume`. Work that is under way finishes. */
  pause(this: void): void;
  resume(this: void): void;
  /** Takes no more work, and waits for the work that was accepted. */
  close(this: void, options?: CloseOptions): Promise<CloseReport>;
}

/** What only the feeder knows how to do. */
export interface FeederControls {
  pause(): void;
  resume(): void;
  close(options: CloseOptions): Promise<CloseReport>;
}

export function handleOf(lane: Lane, feeder: FeederControls): LaneHandle {
  return {
    snapshot: () => lane.snapshot(),
    learned: () => lane.learning.learned(),
    update: (changes) => lane.update(changes),
    compare: async (options = {}) => lane.compare(options),
    pause: () => feeder.pause(),
    resume: () => feeder.resume(),
    async close(options = {}) {
      checkCloseOptions(options);
      return feeder.close(options);
    },
  };
}

const CONTROLS: Record<keyof LaneHandle, true> = {
  snapshot: true,
  learned: true,
  update: true,
  compare: true,
  pause: true,
  resume: true,
  close: true,
};

/** For an adapter that is a class or has several lanes: gives it each control that it lacks, from the handle that `find` picks. */
export function lendControls(adapter: object, find: (control: string, args: unknown[]) => LaneHandle): void {
  for (const control of Object.keys(CONTROLS) as (keyof LaneHandle)[]) {
    const lent = (...args: unknown[]): unknown => Reflect.apply(find(control, args)[control], undefined, args);
    if (!(control in adapter)) Object.assign(adapter, { [control]: lent });
  }
}
