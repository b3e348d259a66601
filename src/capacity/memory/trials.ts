import { sum } from '../../support/numbers.ts';
import type { MemoryAccount } from './account.ts';
import { type Gauge, ROOMY } from './gauge.ts';

/** The rounds at which the lane's slots are halved, at which the new count has settled, and at which a trial ends. */
const [HALVED, SETTLED, ENDED] = [2, 3.5, 6];
/** A lane goes on trial once it has been held back for the first wait. Each that finds nothing makes the next later. */
const [FIRST_WAIT_MS, LONGEST_WAIT_MS] = [10_000, 600_000];
/** A smaller part of the room would be lost in the noise. */
const LEAST_PART = 0.1;

interface Trial {
  readonly account: MemoryAccount;
  readonly gauge: Gauge;
  readonly startedAt: number;
  readonly roundMs: number;
  /** The lane's part of all that was charged. */
  readonly part: number;
  readonly halves: readonly [before: Tally, after: Tally];
}

type Tally = { looks: number; tasks: number; bytes: number; least: number; most: number };

/**
 * Lanes that grew together were charged alike, and any lane may have been charged for a cache. So a lane that is held
 * back now and then loses half of its slots for a few rounds. If memory hardly falls, it was not the lane's.
 */
export class Trials {
  #trial: Trial | undefined = undefined;
  #lastCleared = false;
  /** When each lane was first held back, or last on trial, and how long it must wait from then. */
  readonly #waits = new WeakMap<MemoryAccount, { since: number; ms: number }>();

  look(busy: readonly MemoryAccount[], fuller: Gauge, now: number, roundMs: number): void {
    const trial = (this.#trial ??= this.#begin(busy, fuller, now, roundMs));
    if (trial === undefined) return;
    const rounds = (now - trial.startedAt) / trial.roundMs;
    const [before, after] = trial.halves;
    // A lane that has been cut to one task can show nothing except by running none.
    const fewest = trial.account.trusted > 1 ? 0 : 1;
    trial.account.trialSlots =
      rounds < HALVED ? Infinity : Math.max(fewest, Math.floor(before.tasks / before.looks / 2));
    if (rounds >= HALVED && rounds < SETTLED) return;
    const half = rounds < HALVED ? before : after;
    half.looks++;
    half.tasks += trial.account.lane.inFlight;
    half.bytes += trial.gauge.held;
    half.least = Math.min(half.least, trial.gauge.held);
    half.most = Math.max(half.most, trial.gauge.held);
    if (rounds >= ENDED) this.#end(trial, busy, now);
  }

  #begin(busy: readonly MemoryAccount[], gauge: Gauge, now: number, roundMs: number): Trial | undefined {
    const account = busy.find((account) => {
      if (!account.wasRefused || account.charged < LEAST_PART) return false;
      const wait = this.#waits.get(account) ?? { since: now, ms: FIRST_WAIT_MS };
      this.#waits.set(account, wait);
      // A lane that has less than the user gave it does not wait for its first.
      const isCut = gauge.firmNeed > ROOMY && Math.max(account.fit, account.peak) < account.trusted;
      return now >= wait.since + wait.ms || (wait.ms === FIRST_WAIT_MS && isCut);
    });
    if (account === undefined) return undefined;
    const part = account.charged / sum(busy, ({ charged }) => charged);
    const tally = (): Tally => ({ looks: 0, tasks: 0, bytes: 0, least: Infinity, most: 0 });
    const halves = [tally(), tally()] as const;
    return { account, gauge, startedAt: now, roundMs: Math.max(roundMs, account.taskMs), part, halves };
  }

  #end({ account, gauge, part, halves: [before, after] }: Trial, busy: readonly MemoryAccount[], now: number): void {
    const shed = 1 - after.tasks / after.looks / (before.tasks / before.looks);
    const own = Math.max(0, before.bytes / before.looks - after.bytes / after.looks) / shed;
    const charged = (part * before.bytes) / before.looks;
    // Memory that swings by itself, as it does with a few large tasks, may have stayed up by luck.
    const isSteady = (before.most - after.least) / shed < charged;
    const isCleared = shed > 1 / 3 && own < charged / 2 && isSteady && busy.includes(account);
    const wasCleared = this.#lastCleared;
    const ms = isCleared ? FIRST_WAIT_MS : Math.min(LONGEST_WAIT_MS, 4 * this.#waits.get(account)!.ms);
    this.#waits.set(account, { since: now, ms });
    [this.#trial, this.#lastCleared, account.trialSlots] = [undefined, isCleared, Infinity];
    if (!isCleared) return;

    account.charge(-account.charged * (1 - own / charged), gauge);
    // It is then the other lanes', unless there are none, or they were just cleared of it themselves.
    const others = busy.filter((other) => other !== account);
    const theirs = sum(others, (other) => other.charged);
    if (wasCleared || theirs === 0) return gauge.disown(charged - own);
    for (const other of others) other.charge((((charged - own) / gauge.room) * other.charged) / theirs, gauge);
  }
}
