import type { Mode } from '../../support/mode.ts';
import { wakeLater } from '../../support/wakes.ts';
import { LOOK_MS } from '../readings/reading.ts';
import { divideCapacity } from '../shares.ts';
import { clamp, sum } from '../../support/numbers.ts';
import { MemoryAccount, type Holder } from './account.ts';
import type { Bytes } from './bytes.ts';
import { DeclaredBytes } from './declared.ts';
import { Gauge, ROOMY } from './gauge.ts';
import type { Level, Load } from './look.ts';
import { HISTORY_MS, RecentMax } from './recent-max.ts';
import { RunMargin } from './run-margin.ts';
import { TaskGarbage } from './task-garbage.ts';
import { Trials } from './trials.ts';

/** Growth in a round is limited to what would still fit if so many bytes were yet to show, within these factors. */
const STRIDE = { unseenBytes: 64 * 2 ** 20, least: 2, most: 64 };
/** A lane grows by this power of what seems to fit, since readings lag; and by this factor where garbage hides more. */
const [PART_WAY, PAST_GARBAGE] = [0.8, 1.5];
/** While results pile up, the same tasks go on adding to memory. It is taken to come to this many times as much. */
const PILING_UP = 8;
/** Whatever its estimate and the chance of large tasks, a lane keeps its `concurrency` up to this firm need. */
const TOLERATED = 1.05;
/** What a task allocates is a mean over about this many turns of the running tasks. */
const TURNS = 6;
/** The room is divided in this many parts. */
const PARTS = 1e6;

/** Tasks are counted by their estimates, so that quick and cheap ones do not stand in for costly ones. */
function countTurns(all: readonly MemoryAccount[], busy: readonly MemoryAccount[]): Pick<Load, 'fade' | 'turns'> {
  const count = (key: 'ended' | 'finished' | 'peak' | 'settled', accounts = busy): number =>
    sum(accounts, (account) => (account.estimate + Number.EPSILON) * account[key]);
  // A lane that has gone takes its part of the sums with it.
  const remaining = count('finished') / count('finished', all) || 1;
  const fade = Math.exp(-count('ended') / count('peak') / TURNS) || 0;
  for (const account of all) {
    account.finished = account.isOpen && account.peak > 0 ? fade * account.finished + account.ended : 0;
  }
  return { fade: remaining * fade, turns: Math.max(1, count('finished') / count('settled') || 0) };
}

/** It is unknown if the sampler does not give the heap's short-lived garbage. */
function allocatedIn([heap, resident]: readonly [Level, Level]): Bytes | undefined {
  if (heap.allocatedWithGarbage === undefined) return undefined;
  return { heap: heap.allocatedWithGarbage * heap.limitBytes, buffers: resident.allocated * resident.limitBytes };
}

/**
 * Every task reserves memory here, and starts only while the sum fits. Amounts are parts of the room, which is what
 * the heap or resident memory leaves for tasks. Each look measures what all tasks need, charges the lanes for any of
 * that which they had not reserved, and divides the room between them.
 */
export class Ledger {
  readonly declared = new DeclaredBytes();
  readonly #mode: Mode;
  readonly #gauges = [new Gauge(), new Gauge()] as const;
  readonly #garbage = new TaskGarbage();
  readonly #margin = new RunMargin();
  readonly #trials = new Trials();
  readonly #accounts = new WeakMap<Holder, MemoryAccount>();
  /** Those with tasks, so that an idle lane costs a look nothing. Weak, so that a dropped limiter can be collected. */
  #open: WeakRef<MemoryAccount>[] = [];
  readonly #declaredPeaks = new RecentMax();
  /** The estimates of all slots that are out, and what they may come to. */
  #reserved = 0;
  #available = 1;
  /** The part of the room that declared bytes leave. */
  #undeclared = 1;
  /** The slots that are out, and the tasks that all lanes together have just shown to fit. */
  #held = 0;
  #proven = 0;
  /** What those may grow to. Lanes peak at their own times, so what each has earned may add up to more. */
  #earned = 0;
  readonly #settled = new RecentMax();
  #dearest = 0;
  /** The time in which the lanes' charges turn over. */
  #turnMs = Infinity;
  /** How many times all tasks' number would fit. */
  #times = Infinity;
  #longest = STRIDE.most;
  #roundMs = 2 * LOOK_MS;
  #lookedAt = 0;

  /** It holds the lanes of one mode. */
  constructor(mode: Mode) {
    this.#mode = mode;
  }

  get holdsWorkBack(): boolean {
    return this.declared.wanted > 0 || this.#open.some((account) => account.deref()?.wasRefused);
  }

  /** A lane keeps its account through changes of mode. */
  accountOf(lane: Holder): MemoryAccount {
    const account = this.#accounts.get(lane) ?? new MemoryAccount(lane);
    this.#accounts.set(lane, account);
    return account;
  }

  /** After a no, the lane is woken at the next look. */
  admits(account: MemoryAccount, now: number): boolean {
    // Tasks that are quicker than a look need not wait for one to show that they are cheap.
    const isQuick = account.isUntried && account.taskMs < LOOK_MS && account.lane.stats.finished > 0;
    if (!account.isOpen || isQuick) {
      if (!account.isOpen) this.#open.push(new WeakRef(account));
      account.isOpen = true;
      account.look(now, this.#roundMs);
      this.#allow(account, this.#available, Infinity);
      if (isQuick) this.#earned += account.earned;
    }
    // Twelve lanes of 16 are not trusted with 192 tasks that nobody has seen.
    const trust = account.trusted * (account.isUntried ? 1 : clamp(this.#times - 1, 0, 1));
    const most = Math.max(this.#proven + trust, this.#earned);
    if ((this.#held < most || account.lane.held < account.leastSlots) && this.fits(account, 1)) return true;
    account.wasRefused = true;
    return false;
  }

  /** True if the lane may have `more` slots than it has. */
  fits(account: MemoryAccount, more: number): boolean {
    const held = account.lane.held + more;
    if (held <= account.leastSlots) return true;
    return held <= account.slots && this.#reserved + more * account.reserves <= this.#available;
  }

  take(account: MemoryAccount): void {
    const { held } = account.lane;
    this.#reserved += account.reserves;
    this.#held++;
    if (held >= account.mostHeld) account.mostHeld = held + 1;
  }

  give(account: MemoryAccount): void {
    this.#reserved -= account.reserves;
    this.#held--;
  }

  /** It queues wakes, and leaves them to be run. */
  look(levels: readonly [heap: Level, resident: Level], now: number): void {
    const allocated = allocatedIn(levels);
    const accounts = this.#open.flatMap((account) => account.deref() ?? []);
    for (const account of accounts) {
      account.look(now, this.#roundMs);
      account.resultSizes.look(account.ended, account.peak, allocated);
      if (account.lane.mode === this.#mode) account.inModeAt = now;
      // The tasks of a lane that has changed its mode still hold their memory for a while.
      const hasLeft = now - account.inModeAt > 2 * this.#roundMs;
      account.isOpen = !hasLeft && (account.peak > 0 || account.lane.held > 0);
    }
    this.#open = this.#open.filter((account) => account.deref()?.isOpen);
    const open = accounts.filter(({ isOpen }) => isOpen);
    const busy = open.filter(({ peak }) => peak > 0);
    const load = this.#load(accounts, busy, now);
    const [heap, resident] = this.#gauges;
    heap.look(levels[0], load);
    resident.look(levels[1], load, heap);
    if (allocated) this.#garbage.look(busy, allocated, load);
    const fuller = heap.need >= resident.need ? heap : resident;
    this.#margin.look(this.#gauges, fuller, load);
    this.#charge(busy, fuller);
    if (this.#mode === 'enforce') this.#trials.look(busy, fuller, now, load.roundMs);
    this.#divide(open, load.elapsedMs / load.roundMs);
    for (const account of accounts) {
      if (account.wasRefused) wakeLater(account.lane);
      account.wasRefused = false;
    }
    this.declared.wakeFirst();
  }

  #load(all: readonly MemoryAccount[], busy: readonly MemoryAccount[], now: number): Load {
    // The lanes that hold the memory set the length of a round.
    const weight = ({ charged, peak }: MemoryAccount): number => charged + Number.EPSILON * peak;
    const taskMs = sum(busy, (account) => weight(account) * account.taskMs) / sum(busy, weight) || 0;
    const roundMs = (this.#roundMs = clamp(taskMs, 2 * LOOK_MS, HISTORY_MS));
    this.#turnMs = sum(busy, weight) / sum(busy, (account) => weight(account) / (account.taskMs || Infinity));
    const declaredBytes = this.#declaredPeaks.add(now, this.declared.takePeak(), 2 * roundMs);
    const isKnown = busy.length > 0 && !busy.some(({ isUntried, peak }) => isUntried && peak > 1);
    const dearest = busy.reduce((most, { isUntried, estimate }) => (isUntried ? most : Math.max(most, estimate)), 0);
    const charged = sum(busy, ({ estimate, settled }) => estimate * settled);
    // A cheap lane's estimate may be another's memory, so it counts for less still.
    const count = (key: 'started' | 'ended'): number =>
      sum(busy, (account) => account[key] * (dearest > 0 ? account.estimate / dearest : 1) ** 2);
    const ofEnded = (power: number): number => sum(busy, ({ estimate, finished }) => estimate ** power * finished);
    const elapsedMs = now - this.#lookedAt;
    this.#lookedAt = now;
    return {
      now,
      elapsedMs,
      ...countTurns(all, busy),
      roundMs,
      isIdle: busy.length === 0,
      ordinary: ofEnded(2) / ofEnded(1) || 0,
      charged,
      declaredBytes,
      tasks: isKnown ? { starts: count('started'), ends: count('ended') } : undefined,
    };
  }

  /** No runtime says who allocated what. A lane that has just grown is the likeliest, and then one that holds much. */
  #charge(busy: readonly MemoryAccount[], gauge: Gauge): void {
    const excess = gauge.need - sum(busy, ({ charged }) => charged);
    if (excess <= 0) return;
    const blames = busy.map(({ newness, peak, charged }) => newness ** 2 * Math.sqrt(peak) + (charged + 0.01) / 100);
    const all = sum(blames, (blame) => blame);
    busy.forEach((account, index) => account.charge((excess * blames[index]!) / all, gauge));
  }

  #divide(open: readonly MemoryAccount[], rounds: number): void {
    const { declared } = this;
    const [heap, resident] = this.#gauges;
    // A task does not say where its bytes will be, so they must fit under both limits.
    const room = Math.min(heap.room, resident.room);
    this.#longest = clamp(room / STRIDE.unseenBytes, STRIDE.least, STRIDE.most);
    this.#undeclared = Math.max(0, 1 - (declared.reserved + Math.min(declared.wanted, room / 2)) / room);
    this.#available = this.#undeclared * this.#margin.available;
    this.#times = Math.min(heap.times, resident.times) * this.#available;
    this.#dearest = open.reduce((most, { estimate }) => Math.max(most, estimate), 0);

    const wanted = open.map((account) => {
      const { lane, waitingResults } = account;
      const tasks = Math.min(lane.limit, lane.held + lane.feeder.waiting()) + waitingResults;
      return { wants: Math.ceil(PARTS * Math.min(2, this.#priceOf(account) * tasks)), backlog: 2 * PARTS };
    });
    divideCapacity(PARTS * this.#available, wanted).forEach((share, index) => {
      this.#allow(open[index]!, share < wanted[index]!.wants ? share / PARTS : this.#available, rounds);
    });
    this.#reserved = sum(open, ({ reserves, lane, waitingResults }) => reserves * (lane.held + waitingResults));
    this.#held = sum(open, ({ lane }) => lane.held);
    const settled = sum(open, (account) => account.settled);
    this.#proven = this.#settled.add(this.#lookedAt, settled, 2 * this.#roundMs);
    const times = Math.min(heap.timesNow, resident.timesNow) * this.#available;
    this.#earned = Math.floor(settled * this.#stride(times, settled));
    declared.room = room * (1 - this.#reserved);
  }

  #priceOf({ isUntried, estimate, resultSizes }: MemoryAccount): number {
    const [heap, resident] = this.#gauges;
    const ofGarbage = this.#garbage.partOf(heap.room, resident.room);
    return Math.max((isUntried ? this.#dearest : estimate) + ofGarbage, resultSizes.partOf(heap.room, resident.room));
  }

  /** The factor by which `proven` tasks may grow in a round, if they seem to fit so many `times`. */
  #stride(times: number, proven: number): number {
    const oneMore = 1 + 1 / proven;
    const partWay = Math.max(1, times ** PART_WAY, Math.min(times, oneMore)) || 1;
    // Where tasks differ much, a round or two may show few large ones by luck.
    const ifLucky = Math.max(oneMore, 1 / (1 - this.#margin.usualRoom ** 1.5));
    return Math.min(this.#longest, partWay, ifLucky, Math.max(PAST_GARBAGE, this.#gauges[0].timesWithGarbage));
  }

  /** `rounds` have passed since its slots were last set. */
  #allow(account: MemoryAccount, share: number, rounds: number): void {
    const [heap, resident] = this.#gauges;
    const { trusted, proven, settled, waitingResults } = account;
    if (account.isUntried) account.estimate = this.#dearest;
    account.reserves = this.#priceOf(account);

    // What is allocated is divided by all lanes' turns, so a slower lane may need that much more than it was charged.
    const slower = clamp(account.taskMs / this.#turnMs || 1, 1, TURNS);
    const part = Math.min(1, account.charged / Math.max(heap.need, resident.need) || 0);
    // A charge may have gone to the wrong lane, so growth must be safe even if all the memory is this one's.
    const times = this.#times / (1 + part * (slower - 1)) / (waitingResults > settled ? PILING_UP : 1);
    const stride = this.#stride(times, proven);
    // Slots are added through the round, since tasks that start together tell no more than one task does.
    account.earned = Math.min(Math.floor(stride * proven), Math.ceil((account.slots || 1) * this.#longest ** rounds));

    const firmNeed = Math.max(heap.firmNeed, resident.firmNeed);
    const roomy = account.isUntried ? 1 : Math.floor(Math.max(1, settled) * Math.min(2, ROOMY / firmNeed));
    // Lanes peak at their own times, so only one that holds all the memory has shown that its peak fits.
    const shown = Math.floor(settled + part * Math.max(0, account.peak - settled));
    const stays = firmNeed <= TOLERATED * this.#undeclared && !account.isUntried ? shown : 0;
    const least = Math.max(1, Math.min(Math.max(roomy, stays), Math.max(trusted, account.keptSlots)));
    account.leastSlots = Math.min(account.trialSlots, least);
    const fit = (part: number): number => Math.max(least, part > 0 ? Math.floor(share / part) : Infinity);
    account.fit = fit(account.reserves);
    account.resultsFit = fit(account.resultSizes.partOf(heap.room, resident.room));
  }
}
