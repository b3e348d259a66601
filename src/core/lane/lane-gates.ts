import type { Explanation, HeldBy } from '../../laws/law.ts';
import { Timer } from '../../support/timer.ts';
import type { QuotaAccount } from '../quotas/account.ts';
import { type AnsweredCall, type Gate, GATE_KINDS, type LaneView, type Ticket } from '../gates/gate.ts';
import type { CeilingGate } from '../ceilings/ceiling-gate.ts';
import type { CapGate } from '../gates/cap-gate.ts';
import type { MemoryGate } from '../gates/memory-gate.ts';
import type { ProcessGate } from '../gates/process-gate.ts';
import { PaceGate } from '../gates/pace-gate.ts';
import { QuotaGate } from '../gates/quota-gate.ts';
import { ReportedQuotaGate } from '../gates/reported-quota-gate.ts';
import { RouteQuotaGate } from '../gates/route-quota-gate.ts';
import type { SharedGate } from '../gates/shared-gate.ts';
import type { FullVerdict } from '../outcomes/classify.ts';
import { NO_QUOTAS, type Quota } from '../quotas/quotas.ts';

const rank = ({ kind }: Gate): number => GATE_KINDS.indexOf(kind);

export const NO_GATES: readonly Gate[] = [];
const NO_CEILING_GATES: readonly CeilingGate[] = [];

/** The gates of one lane, and which of them is shut. */
export class LaneGates {
  /** In the order in which they are asked. It is replaced, never changed, so a slot keeps the list that it took from. */
  all = NO_GATES;
  /** The gate that last refused a slot; nothing if the limit did, or if a slot was given since. */
  shut: Gate | undefined = undefined;
  /** True if one of them reads the time of every start. */
  needTime = false;
  /** Made when a quota is first declared, and when an answer first reports one. */
  quotas: QuotaGate | undefined = undefined;
  reportedQuotas: ReportedQuotaGate | undefined = undefined;
  routeQuotas: RouteQuotaGate | undefined = undefined;
  process: ProcessGate | undefined = undefined;
  cap: CapGate | undefined = undefined;
  /** It joins the others when a task first gives its `memoryBytes`. */
  memory: MemoryGate | undefined = undefined;
  shared: SharedGate | undefined = undefined;
  /** Made when something first spaces starts. */
  pace: PaceGate | undefined = undefined;
  ceilings = NO_CEILING_GATES;
  #ownQuotas = NO_QUOTAS;
  #sharedQuotas = NO_QUOTAS;
  readonly #lane: LaneView;
  /** Made when a task first waits for a time, since there may be a lane for each of very many keys. */
  #timer: Timer | undefined = undefined;
  #isTimerWanted = false;

  constructor(lane: LaneView) {
    this.#lane = lane;
  }

  get isPaused(): boolean {
    return this.all.some((gate) => gate.isPaused);
  }

  /** Those that follow headers: the whole lane's, and each route's. */
  get reported(): ReportedQuotaGate[] {
    const ofRoutes = this.routeQuotas ? Array.from(this.routeQuotas.scopes.values(), ({ gate }) => gate) : [];
    return this.reportedQuotas ? [this.reportedQuotas, ...ofRoutes] : ofRoutes;
  }

  /** It applies to the slots reserved from now on. */
  add(gate: Gate): void {
    if (!this.all.includes(gate)) this.#set([...this.all, gate].toSorted((a, b) => rank(a) - rank(b)));
  }

  remove(gate: Gate): void {
    this.#drop(gate);
    this.#lane.wake();
  }

  /** Drops the gates of a mode, and what was learned in it. The lane must be woken afterward. */
  leaveMode(keepsHold: boolean): void {
    for (const gate of [this.process, this.memory, this.cap, this.reportedQuotas, this.routeQuotas])
      if (gate) this.#drop(gate);
    this.process = this.memory = this.cap = this.reportedQuotas = this.routeQuotas = undefined;
    if (!keepsHold) this.pace?.endHold();
  }

  /** Until then a quota or a wait is in force, which would be lost with the lane. A shared quota is kept elsewhere. */
  inForceUntil(now: number): number {
    const ownQuotas = this.#ownQuotas.length > 0 ? this.quotas?.inForceUntil(now) : undefined;
    const reportedMs = this.reported.reduce((most, gate) => Math.max(most, gate.leastWaitMs(0, now)), 0);
    return Math.max(ownQuotas ?? now, this.pace?.dueAt ?? now, now + reportedMs);
  }

  /** Takes from every gate, or from none. */
  tryTake(ticket: Ticket, now: number): boolean {
    if (ticket.cost?.memoryBytes && this.memory) this.add(this.memory);
    const { all } = this;
    const waits = ticket.purpose !== 'standby';
    for (let i = 0; i < all.length; i++) {
      if (all[i]!.admits(ticket, now)) continue;
      if (waits) this.shut = all[i];
      return false;
    }
    for (let i = 0; i < all.length; i++) all[i]!.take?.(ticket, now);
    if (waits) this.shut = undefined;
    return true;
  }

  get mayPassOn(): boolean {
    const { all } = this;
    for (let i = 0; i < all.length; i++) if (all[i]!.mayPassOn !== true) return false;
    return true;
  }

  /** More of the process's slots are no use to a lane that has not earned them, or that waits on something else. */
  usableSlots(held: number): number {
    const { shut } = this;
    const waitsForSlots = shut === undefined || (shut.kind === 'process' && shut !== this.memory);
    return Math.min(waitsForSlots ? Infinity : held + 1, this.process?.slots ?? Infinity);
  }

  wakeIn(ms: number, now: number): void {
    this.#isTimerWanted = true;
    (this.#timer ??= new Timer(this.#lane.clock, () => this.#lane.wake())).setBy(now + ms, now);
  }

  /** A wake asks the gates anew, so the timer outlasts it only if one of them wants it again. */
  beforeWake(): void {
    this.#isTimerWanted = false;
  }

  afterWake(): void {
    if (!this.#isTimerWanted) this.#timer?.clear();
    let inLaterLine = false;
    for (let index = this.all.length - 1; index >= 0; index--) {
      const gate = this.all[index];
      gate?.afterWake?.(inLaterLine);
      inLaterLine ||= gate?.isInLine === true;
    }
  }

  withdraw(): void {
    this.#timer?.clear();
    for (const gate of this.all) gate.withdraw?.();
    this.shut = undefined;
  }

  setRates(declared: number, advised: number): void {
    if (this.pace !== undefined || Math.min(declared, advised) < Infinity) this.paceGate().setRates(declared, advised);
  }

  setQuotas(own: readonly Quota[]): void {
    this.#ownQuotas = own;
    const quotas = [...own, ...this.#sharedQuotas];
    if (quotas.length > 0) this.add((this.quotas ??= new QuotaGate(this.#lane)));
    this.quotas?.setQuotas(quotas);
  }

  /** The lane must be woken afterward. */
  setCeilings(ceilings: readonly CeilingGate[]): void {
    for (const old of this.ceilings) {
      old.close();
      this.#drop(old);
    }
    this.ceilings = ceilings;
    for (const ceiling of ceilings) this.add(ceiling);
  }

  /** What the fleet must keep, so must each lane. That way a cost is checked, charged and corrected in one place. */
  shareQuotas(quotas: readonly Quota[], leased: readonly QuotaAccount[]): void {
    this.#sharedQuotas = quotas;
    this.setQuotas(this.#ownQuotas);
    if (this.quotas) this.quotas.leased = leased;
  }

  /** Follows the quotas in an answer's headers. Returns true for a refusal that concerns only its own route. */
  hearQuotas(call: AnsweredCall, verdict: FullVerdict, now: number): boolean {
    const isOfRoute = verdict.quotaName !== undefined && call.ticket.route !== undefined;
    if (isOfRoute) this.add((this.routeQuotas ??= new RouteQuotaGate(this.#lane)));
    else if (verdict.quotas !== undefined) this.reportedGate();
    this.reportedQuotas?.hear(call, isOfRoute ? { outcome: verdict.outcome } : verdict, now);
    return this.routeQuotas?.hear(call, verdict, now) ?? false;
  }

  leastWaitMs(ahead: number, now: number): number {
    return this.all.reduce((most, gate) => Math.max(most, gate.leastWaitMs?.(ahead, now) ?? 0), 0);
  }

  heldBy(now: number): HeldBy | undefined {
    return this.shut && (this.shut.heldBy?.(now) ?? 'other');
  }

  explain(now: number): Explanation | undefined {
    return this.shut?.explain(now) ?? this.pace?.holdAt(now)?.why;
  }

  #set(all: readonly Gate[]): void {
    this.all = all;
    this.needTime = all.some(({ kind, mayPassOn }) => kind === 'time' && mayPassOn !== true);
  }

  #drop(gate: Gate): void {
    this.#set(this.all.filter((other) => other !== gate));
    if (this.shut === gate) this.shut = undefined;
    gate.withdraw?.();
  }

  reportedGate(): ReportedQuotaGate {
    if (this.reportedQuotas === undefined) this.add((this.reportedQuotas = new ReportedQuotaGate(this.#lane)));
    return this.reportedQuotas;
  }

  paceGate(): PaceGate {
    if (this.pace === undefined) this.add((this.pace = new PaceGate(this.#lane)));
    return this.pace;
  }
}
