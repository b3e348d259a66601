import {
  DEFAULT_CONCURRENCY,
  type Feeder,
  healthOf,
  Lane,
  type LaneChanges,
  type LaneHost,
  type LaneOptions,
  type LaneSettings,
  type LaneSnapshot,
  type Membership,
  poolSlots,
} from '../../core/index.ts';
import type { LawFactory } from '../../laws/law.ts';
import type { KeyLane } from './key-lane.ts';
import type { KeyTable } from './key-table.ts';
import { KeysMemory } from './keys-memory.ts';

const MOST_TROUBLED = 10;
/** Slots are scarce once this part of the total is out, and at least as many as this number of keys start with. */
const SCARCE = { part: 0.5, keys: 4 };

/** The parent has no downstream of its own to learn. */
const holdStill: LawFactory = () => ({ record: () => undefined });

/** A law that holds still keeps the limit at `maxTotal`. */
export function parentLimit(mode: LaneSettings['mode'], maxTotal: number): LaneChanges {
  return { concurrency: maxTotal, maxConcurrency: mode === 'fixed' ? undefined : maxTotal };
}

export function parentOptions({ mode, max, pool }: LaneSettings, maxTotal: number | undefined): LaneOptions {
  const limit = maxTotal ?? Math.max(1, Math.min(Math.max(1000, max), poolSlots(pool)));
  return { mode, pool, law: mode === 'fixed' ? undefined : holdStill, ...parentLimit(mode, limit) };
}

function mostTroubled(keys: readonly KeyLane[], now: number): KeyLane[] {
  const worst: { key: KeyLane; trouble: number }[] = [];
  for (const key of keys) {
    const trouble = key.trouble(now);
    if (trouble <= (worst[MOST_TROUBLED - 1]?.trouble ?? 0)) continue;
    worst.splice(worst.findLastIndex((other) => other.trouble >= trouble) + 1, 0, { key, trouble });
    worst.splice(MOST_TROUBLED);
  }
  return worst.map(({ key }) => key);
}

/** The one lane that the controller sees of a keyed limiter. Its slots are held for the tasks of its keys. */
export class ParentLane extends Lane {
  /** Nobody has then said that so many tasks fit in memory. */
  isTotalDefault = true;
  keyConcurrency = DEFAULT_CONCURRENCY;
  readonly #keys: KeyTable;
  readonly #memory: KeysMemory;

  constructor(name: string, membership: Membership, feeder: Feeder, host: LaneHost, keys: KeyTable) {
    super(name, membership, feeder, host);
    this.#keys = keys;
    this.#memory = new KeysMemory(this, keys);
  }

  override get memory(): KeysMemory {
    return this.#memory;
  }

  get trustedSlots(): number | undefined {
    return this.isTotalDefault ? Math.max(DEFAULT_CONCURRENCY, this.keyConcurrency) : undefined;
  }

  get scarceFrom(): number {
    return Math.max(SCARCE.part * this.settings.concurrency, SCARCE.keys * this.keyConcurrency);
  }

  override pulse(now: number): void {
    for (const { dispatcher } of this.#keys.busy()) {
      const { lane } = dispatcher;
      // A key that only waits for its turn has nothing to tell its law, and there may be very many.
      if (lane.held > 0 || !lane.gates.shut?.isInLine) lane.pulse(now);
    }
    super.pulse(now);
  }

  override snapshot(): LaneSnapshot {
    const now = this.clock.now();
    const busy = this.#keys.busy();
    const sums = { reserved: 0, waiting: 0, retrying: 0, oldestSlotAgeMs: 0 };
    for (const { dispatcher } of busy) {
      sums.waiting += dispatcher.waiting();
      sums.retrying += dispatcher.retrying();
      sums.oldestSlotAgeMs = Math.max(sums.oldestSlotAgeMs, dispatcher.lane.oldestMs(now));
    }
    const troubled = mostTroubled([...busy, ...this.#keys.recent()], now).map((key) => key.snapshot());
    const figures = { ...super.snapshot(), ...sums, keys: { known: this.#keys.size, busy: busy.length, troubled } };
    return { ...figures, health: healthOf(this, figures, now) };
  }
}
