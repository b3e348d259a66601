import { isDeepStrictEqual } from 'node:util';
import type { BoundBy, Explanation } from '../../laws/law.ts';
import { CeilingGate } from '../ceilings/ceiling-gate.ts';
import { CapGate } from '../gates/cap-gate.ts';
import { MemoryGate } from '../gates/memory-gate.ts';
import { ProcessGate } from '../gates/process-gate.ts';
import type { Decision } from '../events.ts';
import type { LaneHost } from './host.ts';
import { LawRunner } from './law-runner.ts';
import type { Learning } from './learning.ts';
import type { LaneChanges } from './changes.ts';
import type { LaneSettings } from './options.ts';
import type { LaneParts } from './parts.ts';
import { explainLane } from './report.ts';

/** The lane, as what sets its limit sees it. */
interface Controlled extends LaneParts {
  readonly share: number;
  readonly host: LaneHost;
  readonly parent: Controlled | undefined;
  readonly learning: Learning;
  capGate: CapGate | undefined;
}

/** Sets a lane's limit and pace from its mode, its law and its share, and announces each change as a decision. */
export class LimitControl {
  readonly #lane: Controlled;
  // What the last decision said.
  #limit = 0;
  #settled = 0;
  #isPaced = false;
  #boundBy: BoundBy | undefined = undefined;
  #reason: string | undefined = undefined;

  constructor(lane: Controlled) {
    this.#lane = lane;
    this.#enterMode();
    this.#limit = this.#settled = lane.limit;
  }

  /** Takes up settings that have been checked. Running tasks are not touched. */
  change(settings: LaneSettings, changes: LaneChanges): void {
    const lane = this.#lane;
    const before = lane.settings;
    const { mode, concurrency, min, max } = settings;
    if (mode !== before.mode) this.#switchMode(settings);
    lane.settings = settings;
    const hasNewStart = changes.concurrency !== undefined;
    // A law is told its range only when it is made.
    if (mode === before.mode && (hasNewStart || min !== before.min || max !== before.max)) {
      lane.host.governor.admit(mode, hasNewStart ? concurrency : min);
      const start = lane.isEnforcing && !hasNewStart ? lane.bounds.wanted : concurrency;
      lane.law?.restart(start, 'Its settings were updated, so it learns afresh from here.');
    }
    if (changes.quotas) lane.gates.setQuotas(settings.quotas);
    if (!isDeepStrictEqual(settings.keepUnder, before.keepUnder)) this.setCeilings();
    this.refit();
  }

  setCeilings(): void {
    const lane = this.#lane;
    if (lane.settings.keepUnder.length + lane.gates.ceilings.length === 0) return;
    lane.gates.setCeilings(lane.settings.keepUnder.map((ceiling) => new CeilingGate(lane, ceiling)));
  }

  /** A bound other than the law's has moved. A lane with no law to speak for it announces that with `why`. */
  refit(why?: Explanation): void {
    const lane = this.#lane;
    const { limit: from, bounds } = lane;
    if (!lane.isEnforcing) lane.limit = bounds.fixed;
    if (why && lane.limit !== from) this.#announce(from, why, lane.limit > from);
    if (lane.isEnforcing || bounds.tried === undefined) this.follow();
    lane.wake();
  }

  follow(): void {
    const lane = this.#lane;
    this.#setPace();
    if (lane.law === undefined) return;
    const moved = lane.bounds.adaptive !== this.#limit;
    const explanation = moved ? lane.bounds.explainAdaptive() : explainLane(lane, lane.clock.now(), true);
    if (moved || explanation.reason !== this.#reason) this.#decide(explanation);
  }

  setShare(share: number): void {
    const lane = this.#lane;
    const { bounds, limit } = lane;
    if (share === bounds.share) return;
    bounds.share = share;
    if (bounds.adaptive !== this.#limit) this.#decide(bounds.explainAdaptive());
    if (lane.limit > limit) lane.wake();
  }

  pulse(now: number): void {
    const lane = this.#lane;
    const { limit } = lane;
    if (lane.inFlight > 0 || lane.feeder.waiting() > 0) {
      lane.watchdog.check(now);
      if (lane.bounds.tried === undefined && lane.law?.pulse(now)) this.follow();
      if (lane.limit > limit) lane.wake();
    }
    const explanation = explainLane(lane, now, true);
    if (explanation.boundBy !== this.#boundBy) this.#decide(explanation);
  }

  #switchMode(settings: LaneSettings): void {
    const lane = this.#lane;
    const { gates, learning, limit: from } = lane;
    const known = learning.learned();
    gates.leaveMode(lane.feeder.retries === true);
    lane.settings = settings;
    gates.shared?.modeChanged();
    lane.host.governor.admit(settings.mode, settings.concurrency);
    this.#enterMode();
    learning.goOnFrom(known);
    lane.host.modeChanged?.(lane.name);
    [this.#limit, this.#settled, this.#isPaced] = [lane.limit, lane.limit, false];
    const why = explainLane(lane, lane.clock.now(), lane.isEnforcing);
    const reason = `Its mode was switched to ${settings.mode}.`;
    this.#announce(from, { ...why, mode: settings.mode, reason }, false);
  }

  #announce(from: number, explanation: Explanation & Pick<Decision, 'mode'>, routine: boolean): void {
    const { name: lane, limit: to, host, clock } = this.#lane;
    host.events.emit('decision', { lane, from, to, ...explanation, applied: true, routine, at: clock.wall() });
  }

  /** Gives the lane the law and the gates of its mode. */
  #enterMode(): void {
    const lane = this.#lane;
    const { gates, bounds, parent, feeder } = lane;
    const { governor } = lane.host;
    const { mode } = lane.settings;
    const shares = governor.sharesFor(mode);
    lane.isEnforcing = mode === 'enforce';
    lane.law = shares && new LawRunner(lane);
    bounds.shares = shares;
    bounds.share = shares && !parent ? shares.openShare(feeder.fetches) : Infinity;
    lane.limit = lane.isEnforcing ? bounds.adaptive : bounds.fixed;
    const cap = lane.isEnforcing ? governor.cap : undefined;
    lane.capGate = parent ? parent.capGate : cap && (gates.cap = new CapGate(lane, cap));
    if (shares && !parent) gates.add((gates.process = new ProcessGate(lane, governor, shares)));
    if (lane.isEnforcing) gates.memory = new MemoryGate(lane, governor.declaredMemory, parent ?? lane);
    if (gates.cap) gates.add(gates.cap);
    this.#setPace();
  }

  #setPace(): void {
    const { gates, settings, isEnforcing, law, bounds, feeder } = this.#lane;
    const advised = (isEnforcing && bounds.tried === undefined ? law?.advice.perSecond : undefined) ?? Infinity;
    const least = law?.advice.boundBy === 'quota' ? 0 : (feeder.leastTrialRate?.() ?? 0);
    gates.setRates(settings.rate, Math.max(advised, least));
  }

  #decide(explanation: Explanation): void {
    const lane = this.#lane;
    const { bounds, isEnforcing: applied } = lane;
    const [from, to] = [lane.limit, bounds.adaptive];
    if (applied) lane.limit = to;
    const settled = Math.min(bounds.settled, bounds.share);
    const isPaced = lane.law?.advice.perSecond !== undefined;
    const routine = settled === this.#settled && isPaced === this.#isPaced && explanation.boundBy === this.#boundBy;
    [this.#limit, this.#settled, this.#isPaced] = [to, settled, isPaced];
    [this.#boundBy, this.#reason] = [explanation.boundBy, explanation.reason];
    const at = lane.clock.wall();
    lane.host.events.emit('decision', { lane: lane.name, from, to, ...explanation, applied, routine, at });
  }
}
