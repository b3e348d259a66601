import {
  applyChanges,
  type CloseOptions,
  type CloseReport,
  type Feeder,
  internalsOf,
  type KeySnapshot,
  type LaneChanges,
  type LaneHost,
  type LaneOptions,
  type LaneSettings,
  resolveLaneSettings,
  sumReports,
} from '../../core/index.ts';
import type { Explanation } from '../../laws/law.ts';
import type { FlyballError } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import type { Dispatcher } from '../limiter/dispatcher.ts';
import { type CallPolicy, callPolicy } from '../limiter/options.ts';
import { AcceptedCalls } from '../limiter/accepted-calls.ts';
import { KeyEvents } from './key-events.ts';
import { KeyLane, type KeyOwner } from './key-lane.ts';
import { KeyTable } from './key-table.ts';
import { DEFAULT_GIVE_UP_MS, DEFAULT_MAX_KEYS, type KeyedChanges, type KeyedLimiterOptions } from './options.ts';
import { ParentLane, parentLimit, parentOptions } from './parent-lane.ts';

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
  lane!: ParentLane;
  readonly accepted: AcceptedCalls;
  readonly keyHost: LaneHost;
  readonly policy: CallPolicy;
  keySettings!: LaneSettings;
  #keyOptions!: LaneOptions;
  readonly #keys: KeyTable;

  /** `kind` names a lane that has no name. */
  constructor(kind: string, options: KeyedLimiterOptions) {
    const { maxTotal, maxKeys = DEFAULT_MAX_KEYS, giveUpAfterMs = DEFAULT_GIVE_UP_MS } = options;
    const internals = internalsOf(options.controller);
    this.policy = callPolicy({ ...options, giveUpAfterMs });
    this.accepted = new AcceptedCalls(internals.clock, () => this);
    this.#keys = new KeyTable(this, maxKeys);
    const { clock, random, governor } = internals;
    this.keyHost = {
      clock,
      random,
      governor,
      events: new KeyEvents(internals, () => this.lane.name),
      reportAnomaly: () => this.lane.reportAnomaly(),
    };
    const derive = (name: string, given: LaneOptions): LaneOptions => {
      const settings = resolveLaneSettings(name, given, (warning) => internals.events.warnSparingly(warning));
      this.#keyOptions = { ...given, mode: settings.mode, pool: undefined, keepUnder: undefined };
      this.keySettings = { ...settings, pool: undefined, keepUnder: [] };
      return parentOptions(settings, maxTotal);
    };
    internals.openCustomLane(kind, options, this, derive, (name, membership) => {
      // Keys that an earlier run learned of are made before `openCustomLane` returns.
      return (this.lane = new ParentLane(name, membership, this, internals, this.#keys));
    });
    this.lane.isTotalDefault = maxTotal === undefined;
    try {
      // A law that cannot be made is an error now, as for any limiter, and not at the first call.
      new KeyLane('', this);
    } catch (error) {
      this.lane.close();
      throw error;
    }
  }

  /** For submitting a call. It throws if the limiter is closed, or has no room for a new key. */
  withKey<Value>(key: string, use: (dispatcher: Dispatcher) => Value): Value {
    if (this.accepted.drain.hasBegun) throw this.accepted.closedError();
    const opened = this.#keys.open(key);
    opened.submitting++;
    try {
      if (this.lane.comparing !== undefined) opened.lane.tryLimit(this.lane.keysTry);
      return use(opened.dispatcher);
    } finally {
      opened.submitting--;
      opened.emptied();
    }
  }

  keySnapshot(key: string): KeySnapshot | undefined {
    return this.#keys.get(key)?.snapshot();
  }

  plan(all: KeyedChanges): { readonly own: LaneChanges; apply(updateParent: () => void): void } {
    const anObject = check.rule('an object', (value) => Object(value) === value);
    check.checkValue('update: the argument', all, anObject);
    const { maxTotal, keepUnder, ...changes } = all;
    if (maxTotal !== undefined) check.checkValue('update: maxTotal', maxTotal, check.count);
    const { lane } = this;
    const options = applyChanges(this.#keyOptions, changes);
    const settings = resolveLaneSettings(lane.name, options, (warning) => lane.events.warnSparingly(warning));
    const apply = (updateParent: () => void): void => {
      lane.isTotalDefault &&= maxTotal === undefined;
      [this.#keyOptions, this.keySettings] = [{ ...options, mode: settings.mode }, settings];
      const keys = this.#keys.all();
      updateParent();
      for (const key of keys) key.lane.update(changes);
    };
    return { own: { mode: settings.mode, keepUnder, ...(maxTotal !== undefined && parentLimit(maxTotal)) }, apply };
  }

  rested(key: KeyLane): void {
    this.#keys.rest(key);
  }

  abortAll(error: FlyballError): CloseReport {
    return sumReports(this.#keys.busy().map(({ dispatcher }) => dispatcher.abortAll(error)));
  }

  // Called by the parent lane and the controller.

  /** Calls that wait only on their own keys count as one: they need the pulse, but no greater share of the process. */
  waiting(): number {
    const calls = this.accepted.count - this.lane.held;
    const { size, aside } = this.lane.line;
    return size > 0 ? Math.max(size, calls) : Math.min(1, Math.max(aside.size, calls));
  }

  explain(byLane: Explanation): Explanation {
    if (this.lane.line.size === 0) return this.lane.line.aside.size > 0 ? KEPT_BACK : BY_KEYS;
    if (byLane.boundBy !== 'ceiling') return byLane;
    const maxTotal = this.lane.limit;
    return { boundBy: 'ceiling', reason: `Keys take turns at the maxTotal of ${maxTotal}.`, evidence: { maxTotal } };
  }

  wake(now: number): void {
    this.lane.line.serve(this.lane, now);
  }

  flush(): Promise<void> | undefined {
    return this.accepted.flush();
  }

  close(options: CloseOptions): Promise<CloseReport> {
    return this.accepted.drain.close(options);
  }
}
