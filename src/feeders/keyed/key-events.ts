import { Events, type LaneHost } from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';

/** The events of a limiter's keys. Only warnings get out, sparingly and in the parent's name, since keys are many. */
export class KeyEvents extends Events {
  readonly #events: Events;
  readonly #parentName: () => string;

  constructor({ clock, events }: LaneHost, parentName: () => string) {
    super(() => clock.now());
    this.#events = events;
    this.#parentName = parentName;
  }

  override warn(warning: Notice): void {
    this.warnSparingly(warning);
  }

  override warnSparingly(warning: Notice): void {
    this.#events.warnSparingly({ ...warning, lane: this.#parentName() });
  }
}
