import type { Feeder } from '../feeder.ts';
import type { LaneView } from '../gates/gate.ts';
import type { LaneSnapshot } from '../snapshot.ts';
import type { LaneGates } from './lane-gates.ts';
import type { LawRunner } from './law-runner.ts';
import type { LimitBounds } from './limit-bounds.ts';
import type { LaneSettings } from './options.ts';
import type { Outage } from './outage.ts';
import type { LaneStats } from './stats.ts';
import type { TaskTiming } from './task-timing.ts';
import type { Watchdog } from './watchdog.ts';

/** The lane, as seen by the code that works on several of its parts: answers, reports, learning and the limit. */
export interface LaneParts extends LaneView {
  readonly parent: LaneParts | undefined;
  readonly feeder: Feeder;
  readonly gates: LaneGates;
  readonly bounds: LimitBounds;
  readonly stats: LaneStats;
  readonly timing: TaskTiming;
  readonly watchdog: Watchdog;
  readonly comparing: { isLawsOwn(startedAt: number): boolean } | undefined;
  readonly lastComparison: LaneSnapshot['comparison'];
  settings: LaneSettings;
  limit: number;
  isEnforcing: boolean;
  law: LawRunner | undefined;
  outage: Outage | undefined;
}
