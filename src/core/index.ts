// All that the folders outside core/ may import from it.
export { Attempts, retryDelayMs } from './attempts.ts';
export { Drain } from './drain.ts';
export { handleOf, lendControls, type LaneHandle } from './handle.ts';
export type { Controller, ControllerChanges } from './controller.ts';
export { createDefaultController, defaultController, internalsOf, superviseControllers } from './controller/create.ts';
export { drainAll, sumReports } from './controller/drain.ts';
export { type ConfiguredLane, type ControllerInternals, updateTogether } from './controller/internals.ts';
export { CAPACITY_RULES, CONTROLLER_ORDER, type ControllerOptions, storeRule } from './controller/options.ts';
export {
  type ControllerEvents,
  type Decision,
  Events,
  type FinishedTask,
  type Listener,
} from './events.ts';
export { checkCloseOptions, type CloseOptions, type CloseReport, type Feeder, type PollCounts } from './feeder.ts';
export type { AnsweredCall, Gate, Ticket } from './gates/gate.ts';
export { poolSlots } from './gates/pool-gate.ts';
export type { SharedGate, SharedLimit, SharingLane } from './gates/shared-gate.ts';
export { healthOf, illnessOf, overdueAfterMs } from './lane/health.ts';
export { explainLane, quotasOf } from './lane/report.ts';
export type { LaneHost, Membership } from './lane/host.ts';
export { Lane } from './lane/lane.ts';
export { holdStill, type LawName, LAWS } from './lane/laws.ts';
export { SLICE_MS } from './lane/loop-yield.ts';
export { Learning } from './lane/learning.ts';
export { applyChanges, type LaneChanges, type Revision, UNSET } from './lane/changes.ts';
export {
  DEFAULT_CONCURRENCY,
  LANE_RULES,
  type LaneOptions,
  type LaneSettings,
  LEAST_BY_DEFAULT,
  MAY_IGNORE,
  type Mode,
  pickLaneOptions,
  resolveLaneSettings,
} from './lane/options.ts';
export { DEFAULT_OUTAGE_GRACE_MS } from './lane/outage.ts';
export type { Slot, SlotListener } from './lane/slot.ts';
export {
  isNewer,
  LEARNED_VERSION,
  type LearnedState,
  LIFE_MS,
  type Store,
} from './learned.ts';
export type { Classify, FullVerdict, Result, Verdict } from './outcomes/classify.ts';
export { errorBodies } from './outcomes/response.ts';
export type { PoolApplicant, PoolLink, PoolSeat, PoolSnapshot } from './pool-link.ts';
export {
  fitTogether,
  hasQuotas,
  mayUseSlot,
  type Price,
  PRICE_RULES,
  priceOf,
  type PriceOptions,
  pricing,
  reserveFor,
} from './price.ts';
export type { Line, Tenant, Waiter } from './queue/line.ts';
export { type Rank, WaitQueue } from './queue/wait-queue.ts';
export { QuotaAccount, TOLERANCE } from './quotas/account.ts';
export { createLedger, type QuotaLedger, SlidingLedger } from './quotas/ledger.ts';
export { checkCost, checkQuotas, type Cost, costRule, describeQuota, type Quota, quotasRule } from './quotas/quotas.ts';
export {
  type CeilingSnapshot,
  type ControllerSnapshot,
  type Health,
  keyFinders,
  type KeySnapshot,
  type LaneSnapshot,
  type QuotaSnapshot,
  type SharedSnapshot,
} from './snapshot.ts';
export type { Task } from './task.ts';
