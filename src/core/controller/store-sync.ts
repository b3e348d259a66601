import { onBeforeExit, onExit } from '../../support/before-exit.ts';
import type { Clock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { inNoContext } from '../../support/no-context.ts';
import { Timer } from '../../support/timer.ts';
import { inBackground, within } from '../../support/within.ts';
import type { Events } from '../events.ts';
import { StoreGate } from '../gates/store-gate.ts';
import type { Lane } from '../lane/lane.ts';
import { isNewer, type LearnedState, type Store } from '../learned.ts';

const SAVE_MS = 5000;
/** Lanes that open and close all the time cause no more saves than this allows. */
const LEAST_GAP_MS = 100;
/** How long a lane's first task, and a controller's close, wait for a store. */
const WAIT_MS = 500;
/** A load or a save that takes longer is warned of. */
const SILENT_MS = 5000;
const NOT_SAVED = 'What lanes have learned was not saved';

/** Starts a controller's named lanes from its store, and saves them while they work and when they close. */
export class StoreSync {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #events: Events;
  /** Lanes used since the last save. Holding them lets one that its program has dropped still be saved. */
  readonly #unsaved = new Map<Lane, string>();
  /** Each kept lane's name in the store. */
  readonly #names = new WeakMap<Lane, string>();
  readonly #notYetKept = new WeakMap<Lane, string>();
  readonly #timer: Timer;
  #stopWatchingExit: (() => void)[] = [];
  #closedAt = -Infinity;
  #saving: Promise<void> | undefined = undefined;

  constructor(store: Store, clock: Clock, events: Events) {
    this.#store = store;
    this.#clock = clock;
    this.#events = events;
    // A store that has not answered gets no more to do.
    this.#timer = new Timer(clock, () => (this.#saving ? this.#timer.set(SAVE_MS) : this.#save()), true);
  }

  /** Only an `enforce` lane uses the store, so any other waits for a change of mode. */
  keep(lane: Lane, name: string, isWarm: boolean): void {
    if (lane.isEnforcing) this.#load(lane, name, isWarm);
    else this.#notYetKept.set(lane, name);
  }

  modeChanged(lane: Lane): void {
    const name = this.#notYetKept.get(lane);
    if (name !== undefined && this.#notYetKept.delete(lane)) this.keep(lane, name, false);
  }

  closed(lane: Lane): void {
    const now = this.#clock.now();
    if (!this.#unsaved.has(lane) || now - this.#closedAt < LEAST_GAP_MS) return;
    this.#closedAt = now;
    this.#save();
  }

  async close(): Promise<void> {
    this.#saveLast();
    if (this.#saving) await this.#expect(this.#saving, NOT_SAVED, WAIT_MS, this.#clock);
  }

  #load(lane: Lane, name: string, isWarm: boolean): void {
    const gate = new StoreGate(lane, () => this.#used(lane));
    this.#names.set(lane, name);
    lane.gates.add(gate);
    const arrived = (stored: LearnedState | undefined): void => {
      if (isNewer(stored)) this.#names.delete(lane);
      if (isWarm) return;
      lane.learning.recall(stored);
      // It is so on every first run, which is no cause for a warning.
      const message = `The store has nothing for "${name}" yet, so it starts cold.`;
      if (stored === undefined) this.#events.emit('notice', { code: 'FLYBALL_STARTS_COLD', lane: lane.name, message });
    };
    // Listeners are added after a controller is made, often after its first lane too.
    const effect = `"${name}" starts cold`;
    const failed = (error: unknown): void => queueMicrotask(() => this.#warn(effect, error));
    try {
      const stored = this.#store.load(name);
      if (!(stored instanceof Promise)) return arrived(stored);
      const loaded = stored.then(arrived, failed);
      gate.waitFor(loaded, WAIT_MS);
      void this.#expect(loaded, effect, SILENT_MS, inBackground(this.#clock));
    } catch (error) {
      failed(error);
    }
  }

  #used(lane: Lane): void {
    if (this.#unsaved.has(lane)) return;
    const name = this.#names.get(lane);
    if (name === undefined) return;
    this.#unsaved.set(lane, name);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#timer.isSet) return;
    inNoContext(() => {
      this.#timer.set(SAVE_MS);
      this.#stopWatchingExit = [onBeforeExit, onExit].map((watch) => watch(() => this.#saveLast()));
    });
  }

  #unschedule(): void {
    this.#timer.clear();
    for (const stop of this.#stopWatchingExit.splice(0)) stop();
  }

  /** A save may turn the event loop, after which Node would ask for another. */
  #saveLast(): void {
    this.#save();
    this.#unschedule();
  }

  #save(): void {
    this.#unschedule();
    const states = new Map<string, LearnedState>();
    for (const [lane, name] of this.#unsaved) {
      if (lane.learning.hasLearned && this.#names.has(lane)) states.set(name, lane.learning.learned());
      if (lane.held === 0) this.#unsaved.delete(lane);
    }
    if (this.#unsaved.size > 0) this.#schedule();
    if (states.size === 0) return;
    const write = async (): Promise<void> => this.#store.save(states);
    const saving = write()
      .catch((error: unknown) => this.#warn(NOT_SAVED, error))
      .finally(() => this.#saving === saving && (this.#saving = undefined));
    this.#saving = saving;
    void this.#expect(saving, NOT_SAVED, SILENT_MS, inBackground(this.#clock));
  }

  async #expect(answer: Promise<void>, effect: string, ms: number, clock: Pick<Clock, 'after'>): Promise<void> {
    if (!(await within(clock, ms, answer))) this.#warn(effect, `the store gave no answer in ${ms} ms`);
  }

  #warn(effect: string, error: unknown): void {
    this.#events.warnSparingly({ code: 'FLYBALL_STORE_FAILED', message: `${effect}: ${messageOf(error)}` });
  }
}
