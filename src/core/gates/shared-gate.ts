// How a lane takes part in a limit that other processes share. `flyball/redis` implements it.
import type { Explanation, LawFactory } from '../../laws/law.ts';
import type { QuotaAccount } from '../quotas/account.ts';
import type { Quota } from '../quotas/quotas.ts';
import type { SharedSnapshot } from '../snapshot.ts';
import type { Gate, LaneView } from './gate.ts';
import type { QuotaGate } from './quota-gate.ts';

export interface SharedGate extends Gate {
  /** Under `enforce` it stands in for the lane's own law, and advises the lane's part of what the fleet has learned. */
  readonly law: LawFactory;
  /** The limit that the fleet believes in. */
  readonly settled: number;
  /** The lane is ready for it. A key's lane does not call this, and joins when its first task comes. */
  open(): void;
  /** False if even a slot that was reserved earlier must not be used now. */
  mayStart(now: number): boolean;
  /** Why the share is no greater. */
  explainShare(): Explanation;
  snapshot(): SharedSnapshot;
  /** Leaves the fleet until the lane's next task. */
  rest(): void;
  modeChanged(): void;
  close(): void;
}

/** The lane, as a shared limit sees it. */
export interface SharingLane extends LaneView {
  readonly settings: { readonly min: number; readonly concurrency: number; readonly law: LawFactory };
  readonly bounds: { readonly usable: number };
  readonly gates: LaneView['gates'] & {
    readonly isPaused: boolean;
    readonly quotas: QuotaGate | undefined;
    shareQuotas(quotas: readonly Quota[], leased: readonly QuotaAccount[]): void;
  };
  readonly law: { pulse(now: number): boolean } | undefined;
}

/** From `shareThrough`. */
export interface SharedLimit {
  join(lane: SharingLane, name: string): SharedGate;
}
