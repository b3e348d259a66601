// Counts what was used of a declared quota, so that no span of `perMs` holds more than `limit`.

/** Uses that came close together. They leave the span with the last of them, so the count errs on the safe side. */
interface Slice {
  readonly from: number;
  to: number;
  amount: number;
}

/** Plain data. */
export interface QuotaLedger {
  readonly limit: number;
  readonly perMs: number;
  /** Oldest first. */
  readonly slices: Slice[];
  /** The sum of their amounts. */
  total: number;
}

/** Bounds a ledger's memory at any rate of calls, and leaves at most one part in this many of the quota unused. */
const SLICES = 256;
/** Absorbs rounding in sums of fractions, and in a timer set for the last answer. */
const TOLERANCE = 1e-6;

/** With `earlier`, it goes on from what that ledger has counted. */
export function createLedger(limit: number, perMs: number, earlier?: QuotaLedger): QuotaLedger {
  return { limit, perMs, slices: earlier?.slices.map((slice) => ({ ...slice })) ?? [], total: earlier?.total ?? 0 };
}

export function usedAt(ledger: QuotaLedger, now: number): number {
  const { slices, perMs } = ledger;
  for (let first = slices[0]; first !== undefined && first.to + perMs <= now + TOLERANCE; first = slices[0]) {
    slices.shift();
    ledger.total = slices.length === 0 ? 0 : ledger.total - first.amount;
  }
  return ledger.total;
}

/** How long until `amount` fits: 0 if it does now, and Infinity if time alone makes no room for it. */
export function msUntilFits(ledger: QuotaLedger, amount: number, now: number): number {
  let excess = usedAt(ledger, now) + amount - ledger.limit;
  if (excess <= TOLERANCE) return 0;
  for (const slice of ledger.slices) {
    excess -= slice.amount;
    if (excess <= TOLERANCE) return slice.to + ledger.perMs - now;
  }
  return Infinity;
}

export function charge(ledger: QuotaLedger, amount: number, now: number): void {
  if (amount === 0) return;
  ledger.total = usedAt(ledger, now) + amount;
  const last = ledger.slices.at(-1);
  if (last === undefined || now - last.from >= ledger.perMs / SLICES) {
    ledger.slices.push({ from: now, to: now, amount });
  } else {
    last.to = Math.max(last.to, now);
    last.amount += amount;
  }
}

/** Takes back part of what was charged at `chargedAt`, unless that has left the span already. */
export function refund(ledger: QuotaLedger, amount: number, chargedAt: number): void {
  const slice = ledger.slices.findLast(({ from }) => from <= chargedAt);
  if (slice === undefined || slice.to < chargedAt) return;
  const back = Math.min(amount, slice.amount);
  slice.amount -= back;
  ledger.total -= back;
}
