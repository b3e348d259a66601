import { Events, type Lane } from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';

/** The events of a limiter's keys. Only warnings get out, sparingly and in the parent's name, since keys are many. */
export class KeyEvents extends Events {
  readonly #parent: Lane;

  constructor(parent: Lane) {
    super(() => parent.clock.now());
    this.#parent = parent;
  }

  override warn(warning: Notice): void {
    this.warnSparingly(warning);
  }

  override warnSparingly(warning: Notice): void {
    this.#parent.events.warnSparingly({ ...warning, lane: this.#parent.name });
  }
}
