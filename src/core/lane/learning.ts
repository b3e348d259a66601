import { faultIn, LEARNED_VERSION, type LearnedState } from '../learned.ts';
import { applyLesson, lessonOf } from './lessons.ts';
import type { LaneParts } from './parts.ts';

/** What a lane takes from an earlier run, and hands on to a later one. */
export class Learning {
  protected readonly lane: LaneParts;
  /** What the lane was started from. It stands until the lane has learned something itself. */
  #recalled: LearnedState | undefined = undefined;
  /** Tasks that had finished when the lane last changed its mode. */
  #finishedBefore = 0;

  constructor(lane: LaneParts) {
    this.lane = lane;
  }

  get hasLearned(): boolean {
    return this.lane.settings.mode === 'enforce' && this.lane.stats.finished > this.#finishedBefore;
  }

  learned(): LearnedState {
    const nothing = { version: LEARNED_VERSION, at: Math.round(this.lane.clock.wall()) };
    return JSON.parse(JSON.stringify(this.hasLearned ? this.describe() : (this.#recalled ?? nothing))) as LearnedState;
  }

  /** Starts from what an earlier run learned, unless it is too late for that. */
  recall(state: LearnedState | null | undefined): void {
    const { name, settings } = this.lane;
    if (state === undefined || state === null || settings.mode !== 'enforce' || this.hasLearned) return;
    const fault = faultIn(state);
    if (fault === undefined) return this.resume((this.#recalled = state));
    const message = `Lane "${name}" starts cold, since it cannot use what was learned earlier: ${fault}.`;
    this.lane.warn('FLYBALL_LEARNED_IGNORED', message);
  }

  /** The lane has changed its mode. What it knew under `enforce` is kept for when it is there again. */
  goOnFrom(known: LearnedState): void {
    this.#finishedBefore = this.lane.stats.finished;
    this.#recalled = (known.limit ?? known.keys) === undefined ? undefined : known;
    this.recall(this.#recalled);
  }

  protected describe(): LearnedState {
    return { version: LEARNED_VERSION, ...lessonOf(this.lane) };
  }

  /** The process's capacity is not raised to match: today's tasks must show that they fit today's memory. */
  protected resume(state: LearnedState): void {
    applyLesson(this.lane, state);
  }
}
