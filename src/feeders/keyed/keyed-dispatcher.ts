import {
  applyChanges,
  type CloseOptions,
  type CloseReport,
  type Feeder,
  hubOf,
  type KeySnapshot,
  type LaneHost,
  type LaneOptions,
  type LaneSettings,
  resolveLaneSettings,
  sumReports,
} from '../../core/index.ts';
import type { Explanation } from '../../laws/law.ts';
import { FlyballError } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import type { Dispatcher } from '../limiter/dispatcher.ts';
import { type CallPolicy, callPolicy } from '../limiter/options.ts';
import { Unsettled } from '../limiter/unsettled.ts';
import { KeyEvents } from './key-events.ts';
import { KeyLane, type KeyOwner } from './key-lane.ts';
import { KeyTable } from './key-table.ts';
import { DEFAULT_GIVE_UP_MS, DEFAULT_MAX_KEYS, type KeyedChanges, type KeyedLimiterOptions } from './options.ts';
import { ParentLane, parentLimit, parentOptions } from './parent-lane.ts';
import { KeyLine } from './total-gate.ts';

const BY_KEYS: Explanation = {
  boundBy: 'downstream',
  reason: 'Calls wait on the limits, the paces or the quotas of their own keys.',
  evidence: {},
};

const KEPT_BACK: Explanation = {
  boundBy: 'ceiling',
  reason: 'Half of maxTotal or more is in use, and the rest is kept for keys that answer.',
  evidence: {},
};

/** Sends each call to the dispatcher of its key, and feeds the parent lane with the keys that wait for a turn. */
export class KeyedDispatcher implements Feeder, KeyOwner {
  readonly fetches = false;
  readonly lane: ParentLane;
  readonly line = new KeyLine();
  readonly keyHost: LaneHost;
  readonly policy: CallPolicy;
  keySettings!: LaneSettings;
  #keyOptions!: LaneOptions;
  readonly #keys: KeyTable;
  readonly #unsettled = new Unsettled();
  #closing: Promise<CloseReport> | undefined = undefined;

  /** `kind` names a lane that has no name. */
  constructor(kind: string, options: KeyedLimiterOptions) {
    const { maxTotal, maxKeys = DEFAULT_MAX_KEYS, giveUpAfterMs = DEFAULT_GIVE_UP_MS } = options;
    const hub = hubOf(options.controller);
    this.policy = callPolicy({ ...options, giveUpAfterMs });
    this.#keys = new KeyTable(this, maxKeys);
    const derive = (name: string, given: LaneOptions): LaneOptions => {
      const settings = resolveLaneSettings(name, given, (warning) => hub.events.warnSparingly(warning));
      this.#keyOptions = { ...given, mode: settings.mode, pool: undefined };
      this.keySettings = { ...settings, pool: undefined };
      return parentOptions(settings, maxTotal);
    };
    this.lane = hub.openCustomLane(kind, options, this, derive, (name, membership) => {
      return new ParentLane(name, membership, this, hub, this.#keys);
    });
    this.lane.isTotalDefault = maxTotal === undefined;
    this.lane.keyConcurrency = this.keySettings.concurrency;
    const { clock, random, governor } = hub;
    const reportAnomaly = (): void => this.lane.reportAnomaly();
    this.keyHost = { clock, random, governor, events: new KeyEvents(this.lane), reportAnomaly };
    try {
      // A law that cannot be made is an error now, as for any limiter, and not at the first call.
      new KeyLane('', this, undefined);
    } catch (error) {
      this.lane.close();
      throw error;
    }
  }

  get isClosed(): boolean {
    return this.#closing !== undefined;
  }

  /** Lends the key's dispatcher, for submitting a call. It throws if the limiter is closed. */
  withKey(key: string, use: (dispatcher: Dispatcher) => void): void {
    if (this.isClosed) throw new FlyballError('FLYBALL_CLOSED', `Lane "${this.lane.name}" is closed.`);
    this.#keys.open(key).lend(use);
  }

  keySnapshot(key: string): KeySnapshot | undefined {
    return this.#keys.peek(key)?.snapshot();
  }

  update(all: KeyedChanges): void {
    check.checkValue(
      'update: the argument',
      all,
      check.rule('an object', (value) => Object(value) === value),
    );
    const { maxTotal, ...changes } = all;
    if (maxTotal !== undefined) check.checkValue('update: maxTotal', maxTotal, check.count);
    const { lane } = this;
    const options = applyChanges(this.#keyOptions, changes);
    const settings = resolveLaneSettings(lane.name, options, (warning) => lane.events.warnSparingly(warning));
    lane.update(maxTotal === undefined ? {} : parentLimit(lane.mode, maxTotal));
    lane.isTotalDefault &&= maxTotal === undefined;
    lane.keyConcurrency = settings.concurrency;
    this.#keyOptions = options;
    this.keySettings = settings;
    if (changes.concurrency !== undefined) {
      for (const saved of this.#keys.saved()) saved.limit = saved.learned = saved.lesson = undefined;
    }
    for (const { dispatcher } of [...this.#keys.busy(), ...this.#keys.recent()]) dispatcher.lane.update(changes);
  }

  pause(): void {
    if (!this.isClosed) this.lane.pause();
  }

  idle(): Promise<void> {
    return this.#unsettled.settledBy(Infinity) ?? Promise.resolve();
  }

  // Called by the keys.

  count(submittedAt: number, change: number): void {
    this.#unsettled.add(submittedAt, change);
  }

  rested(key: KeyLane): void {
    this.#keys.rest(key);
  }

  // Called by the parent lane and the controller.

  /** Calls that wait only on their own keys count as one: they need the pulse, but no greater share of the process. */
  waiting(): number {
    const calls = this.#unsettled.count - this.lane.held;
    return Math.max(this.line.size, this.line.size > 0 ? calls : Math.min(1, calls));
  }

  explain(byLane: Explanation): Explanation {
    if (this.line.size === 0) return this.line.aside.size > 0 ? KEPT_BACK : BY_KEYS;
    if (byLane.boundBy !== 'ceiling') return byLane;
    const maxTotal = this.lane.limit;
    return { boundBy: 'ceiling', reason: `Keys take turns at the maxTotal of ${maxTotal}.`, evidence: { maxTotal } };
  }

  wake(now: number): void {
    this.line.serve(this.lane, now);
  }

  flush(): Promise<void> | undefined {
    this.lane.resume();
    return this.#unsettled.settledBy(this.lane.clock.now());
  }

  close(options: CloseOptions): Promise<CloseReport> {
    // Set before any key drains, since that may start tasks which submit calls.
    this.#closing ??= Promise.resolve().then(async () => {
      const report = sumReports(await reports);
      for (const { dispatcher } of this.#keys.recent()) dispatcher.lane.gates.shared?.close();
      this.lane.close();
      return report;
    });
    // A later close may have less patience than the first.
    const reports = Promise.all(this.#keys.busy().map(({ dispatcher }) => dispatcher.close(options)));
    this.lane.resume();
    return this.#closing;
  }
}
