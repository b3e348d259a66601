import {
  DEFAULT_CONCURRENCY,
  type Feeder,
  healthOf,
  holdStill,
  keyFinders,
  type KeySnapshot,
  Lane,
  type LaneChanges,
  type LaneHost,
  type LaneOptions,
  type LaneSettings,
  type LaneSnapshot,
  MAY_IGNORE,
  type Membership,
  poolSlots,
} from '../../core/index.ts';
import { KeyLine } from './total-gate.ts';
import type { KeyTable } from './key-table.ts';
import { KeysLearning } from './keys-learning.ts';
import { MOST_LISTED, reportKeys } from './keys-report.ts';

/** Slots are scarce once this part of the total is out, and at least as many as this number of keys start with. */
const SCARCE = { part: 0.5, keys: 4 };

/** A law that holds still keeps the limit at `maxTotal`. */
export const parentLimit = (maxTotal: number): LaneChanges => ({ concurrency: maxTotal, maxConcurrency: maxTotal });

export function parentOptions({ mode, max, pool, keepUnder }: LaneSettings, maxTotal: number | undefined): LaneOptions {
  const limit = maxTotal ?? Math.max(1, Math.min(Math.max(1000, max), poolSlots(pool)));
  const options = { mode, pool, keepUnder, law: holdStill, ...parentLimit(limit), [MAY_IGNORE]: true };
  return options;
}

interface KeysFeeder extends Feeder {
  readonly keySettings: LaneSettings;
  /** Checks changes, and gives the parent's part of them, with what applies the rest to the keys around the parent's own update. */
  plan(changes: LaneChanges): { readonly own: LaneChanges; apply(updateParent: () => void): void };
}

/** The one lane that the controller sees of a keyed limiter. Its slots are held for the tasks of its keys. */
export class ParentLane extends Lane {
  /** Nobody has then said that so many tasks fit in memory. */
  isTotalDefault = true;
  readonly line = new KeyLine();
  /** The number that `compare` runs each key at for now. */
  keysTry: number | undefined = undefined;
  declare readonly feeder: KeysFeeder;
  readonly #keys: KeyTable;
  readonly #learning: KeysLearning;

  constructor(name: string, membership: Membership, feeder: KeysFeeder, host: LaneHost, keys: KeyTable) {
    super(name, membership, feeder, host);
    this.#keys = keys;
    this.#learning = new KeysLearning(this, keys);
  }

  override get learning(): KeysLearning {
    return this.#learning;
  }

  get trustedSlots(): number | undefined {
    return this.isTotalDefault ? Math.max(DEFAULT_CONCURRENCY, this.comparable.concurrency) : undefined;
  }

  get scarceFrom(): number {
    return Math.max(SCARCE.part * this.settings.concurrency, SCARCE.keys * this.comparable.concurrency);
  }

  override get comparable(): LaneSettings {
    return this.feeder.keySettings;
  }

  /** An idle key takes the number up with its next call. */
  override tryLimit(concurrency: number | undefined): void {
    this.keysTry = concurrency;
    for (const { lane } of this.comparing ? this.#keys.busy() : this.#keys.all()) lane.tryLimit(concurrency);
  }

  override rehearse(changes: LaneChanges): () => void {
    return super.rehearse(this.feeder.plan(changes).own);
  }

  override update(changes: LaneChanges): void {
    const plan = this.feeder.plan(changes);
    super.rehearse(plan.own)();
    plan.apply(() => super.update(plan.own));
  }

  override close(): void {
    for (const { lane } of [...this.#keys.busy(), ...this.#keys.recent()]) lane.close();
    super.close();
  }

  override pulse(now: number): void {
    for (const { lane } of this.#keys.busy()) {
      // A key that only waits for its turn has nothing to tell its law, and there may be very many.
      if (lane.held > 0 || !lane.gates.shut?.isInLine) lane.pulse(now);
    }
    super.pulse(now);
  }

  override snapshot(): LaneSnapshot {
    const now = this.clock.now();
    const figures = reportKeys(this, super.snapshot(), this.#keys, now);
    keyFinders.set(figures.keys!, new WeakRef(this));
    return { ...figures, health: healthOf(this, figures, now) };
  }

  /** Keys that hold this lower-case text. The shortest come first, so that a whole key finds itself. */
  findKeys(text: string): KeySnapshot[] {
    const found = this.#keys.all().filter(({ key }) => key.toLowerCase().includes(text));
    const shortest = found.reverse().sort((one, other) => one.key.length - other.key.length);
    return shortest.slice(0, MOST_LISTED).map((key) => key.snapshot());
  }
}
