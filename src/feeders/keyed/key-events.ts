import { type ControllerEvents, type Decision, Events, type LaneHost } from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';

const MOST_CUTS_A_SECOND = 20;

/** The events of a limiter's keys. Only warnings and cuts get out, sparingly and in the parent's name, since keys are many. */
export class KeyEvents extends Events {
  readonly #events: Events;
  readonly #parentName: () => string;
  #cuts = { until: -Infinity, count: 0 };

  constructor({ clock, events }: LaneHost, parentName: () => string) {
    super(() => clock.now());
    this.#events = events;
    this.#parentName = parentName;
  }

  override emit<Name extends keyof ControllerEvents>(name: Name, event: ControllerEvents[Name]): void {
    if (name !== 'decision' || this.#events.listeners.decision.length === 0) return;
    const decision = event as Decision;
    if (decision.routine || decision.to >= decision.from || decision.mode) return;
    if (this.now() >= this.#cuts.until) this.#cuts = { until: this.now() + 1000, count: 0 };
    if (++this.#cuts.count > MOST_CUTS_A_SECOND) return;
    const lane = this.#parentName();
    this.#events.emit('decision', { ...decision, lane, key: decision.lane.slice(lane.length + 1) });
  }

  override warn(warning: Notice): void {
    this.warnSparingly(warning);
  }

  override warnSparingly(warning: Notice): void {
    this.#events.warnSparingly({ ...warning, lane: this.#parentName() });
  }
}
