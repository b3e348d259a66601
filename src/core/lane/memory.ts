import type { Clock } from '../../support/clock.ts';
import type { Events } from '../events.ts';
import { faultIn, LEARNED_VERSION, type LearnedState } from '../learned.ts';
import type { LaneGates } from './lane-gates.ts';
import type { LawRunner } from './law-runner.ts';
import { fromLesson, type Knowledge, toLesson } from './lessons.ts';
import type { Limit } from './limit.ts';
import type { LaneSettings } from './options.ts';

/** The lane, as its memory sees it. */
export interface Remembering {
  readonly name: string;
  readonly settings: LaneSettings;
  readonly clock: Clock;
  readonly events: Events;
  readonly gates: LaneGates;
  readonly bounds: Limit;
  readonly law: LawRunner | undefined;
  readonly stats: { readonly finished: number };
  readonly watchdog: { readonly progressAt: number };
  follow(): void;
}

export function knowledgeOf({ settings, clock, gates, bounds, law, watchdog }: Remembering): Knowledge {
  return {
    usedAt: watchdog.progressAt,
    limit: settings.mode === 'enforce' ? (gates.shared?.settled ?? bounds.settled) : undefined,
    learned: law?.learned(),
    gates: gates.save(clock.now()),
  };
}

/** What a lane takes from an earlier run, and hands on to a later one. */
export class LaneMemory {
  protected readonly lane: Remembering;
  /** What the lane was started from. It stands until the lane has learned something itself. */
  #recalled: LearnedState | undefined = undefined;

  constructor(lane: Remembering) {
    this.lane = lane;
  }

  get hasLearned(): boolean {
    return this.lane.settings.mode === 'enforce' && this.lane.stats.finished > 0;
  }

  learned(): LearnedState {
    const nothing = { version: LEARNED_VERSION, at: Math.round(this.lane.clock.wall()) };
    return JSON.parse(JSON.stringify(this.hasLearned ? this.describe() : (this.#recalled ?? nothing))) as LearnedState;
  }

  /** Starts from what an earlier run learned, unless it is too late for that. */
  recall(state: LearnedState | null | undefined): void {
    const { name: lane, settings, events } = this.lane;
    if (state === undefined || state === null || settings.mode !== 'enforce' || this.hasLearned) return;
    const fault = faultIn(state);
    if (fault === undefined) return this.resume((this.#recalled = state));
    const message = `Lane "${lane}" starts cold, since it cannot use what was learned earlier: ${fault}.`;
    events.warnSparingly({ code: 'FLYBALL_LEARNED_IGNORED', lane, message });
  }

  protected describe(): LearnedState {
    return { version: LEARNED_VERSION, ...toLesson(knowledgeOf(this.lane), this.lane.clock) };
  }

  /** The process's capacity is not raised to match: today's tasks must show that they fit today's memory. */
  protected resume(state: LearnedState): void {
    const { lane } = this;
    const known = fromLesson(state, lane.settings, lane.clock);
    if (known?.limit === undefined) return;
    lane.law?.restart(known.limit, 'Starting from what an earlier run learned.', known.learned);
    if (known.gates) lane.gates.restore(known.gates);
    lane.follow();
  }
}
