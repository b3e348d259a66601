/**
 * The law's tuned numbers, with units and reasons. A "log" is the natural logarithm of a ratio, so 0.1 is about 10%.
 * It is not frozen, so that the ablation benchmark can switch a mechanism off.
 */
export const TUNING = {
  // Blocks.
  /** Calls. Fewer say nothing of their own spread. */
  fewestCalls: 10,
  /** Log, and turnovers of the slots. A block lasts until its cost is known this well, but no longer than that. */
  precision: 0.07,
  mostTurnovers: 3,
  /** Ms. A shorter block would measure the event loop. */
  shortestBlockMs: 20,
  /** Times what the slowest calls add to latency. It passes after a step, and a block lasts at least as long. */
  lag: 0.6,
  /** Times the mean. Calls count as alike if the one that a slot holds at any moment takes less than this. */
  alike: 1.25,
  /** Latencies. Calls that are slower still are not waited for. */
  slowest: 20,
  /** Share of the ended calls, and of their time, that may still run when a block is read. Latencies to wait for that. */
  unfinished: 0.25,
  patience: 7,
  /** Power on the share of the limit that a call started beside, which gives its weight. */
  fullness: 3,
  /** Power on the share that succeeds. Over 1, since a failure wastes the downstream's work as well as a slot. */
  failurePower: 1.6,
  /** Logs. The error in any block's cost, and how far cost is taken to drift until that has been measured. */
  leastError: 0.02,
  firstDrift: 0.2,
  /** Shares of calls that end with work waiting: for a higher limit to be tried, and for a lower one. */
  fullShare: 0.1,
  backlogShare: 0.3,
  /** Share of the limit. A polled worker's slots also wait on polls, so its handlers fill only some of them. */
  usedShare: 0.125,

  // Trials.
  /** Crowding. Under the first there is room, under the second a higher limit pays, and over the third it is wasted. */
  roomy: 0.33,
  pays: 0.72,
  wastes: 0.86,
  homeWastes: 0.7,
  /** Halvings of the user's number. What a step down may lose is divided by their count, up to this. */
  mostHalvings: 3,
  /** Crowding. If a lane's first calls show this much, it started too high. */
  flooded: 0.1,
  /** Standard errors of proof: for a move up, for one down, and for one toward the user's number. */
  upErrors: 3,
  downErrors: 2.5,
  homeErrors: 1,
  /** Blocks in a trial. */
  mostBlocks: 7,
  /** Share of a step by which the slowest calls are expected to differ from the rest. */
  skewShare: 0.4,
  /** Share of the variance between a contrast's outer blocks that is added to its own. */
  unsteadyShare: 0.1,
  /** Factors on the limit: after a crisp win, and otherwise at first, at least and at most. */
  stride: 2,
  step: 1.5,
  shortestStep: 1.15,
  longestStep: 1.6,
  /** Standard errors of a block's cost that a step spans. */
  stepErrors: 6,
  /** Factor. The limit settles this far above the least that gives full throughput. */
  margin: 1.3,

  // Rests.
  /** Latencies, and ms. The first rest, which doubles so many times. */
  restLatencies: 12,
  shortestRestMs: 1000,
  mostRests: 3,
  homeRests: 1,
  /** Log. A shift in cost of this much ends the rest. */
  shift: 0.3,
  /** Times what a try that was shut out lost. The lane stays at the user's number so much longer after each in a row. */
  lockoutRest: 50,

  // Sharing the downstream.
  /** Logs over the mark: what counts as none, what any lane's growth may add, what that of one in control may, and what no fleet explains. */
  flat: 0.1,
  freeRise: 0.21,
  mostRise: 0.5,
  stale: 0.7,
  /** Crowding. Over the first, a lane has a share in a queue. Over the second, it makes most of the load. */
  share: 0.1,
  majority: 0.52,
  /** Factor. After a sign of others, a lane grows this far by single steps. */
  waryFactor: 3,

  // Noticing refusals.
  /** Share. Loads closer than this count as one. */
  sameLoad: 0.06,
  /** Logs of the odds at which the alarm rings: as a rule, past a level that was refused, and with no work waiting. */
  alarmAt: 8,
  wallAlarmAt: 5,
  idleAlarmAt: 14,
  /** Log of odds that a ring takes off. One more failure makes it up, unless failures are common. */
  rearm: 2,
  /** Share of calls, and times the background. The alarm listens for the larger as a rise in failures. */
  excess: 0.3,
  excessFactor: 1.5,
  /** Shares of calls. The most that is believed to be background: the more an outcome says "slow down", the less. */
  mostFailures: 0.6,
  mostOverloads: 0.3,
  mostThrottled: 0.15,
  /** Factor on those shares each time refusals come with load, and the share at which that stops. */
  doubt: 0.7,
  believedBackground: 0.06,
  /** Factors. Those shares rise by the first for each failure after a deep cut, and by the second at most. */
  trust: 1.075,
  provenFactor: 1.6,
  /** Calls over which the background is measured. */
  backgroundCalls: 1000,
  /** Weight that the background keeps at each failure, and at one that comes after a deep cut. */
  backgroundFade: 0.95,
  deepFade: 0.5,
  /** Share of the highest level. Failures that go on after a cut to this are not for load. */
  deepCut: 0.4,
  /** Weight that the highest level keeps at each refusal that growth meets far below it: the quota has shrunk. */
  lowFade: 0.7,
  /** Runs of failures for each accepted call, and runs beyond that. Cuts that leave so many may be futile. */
  futileShare: 0.25,
  futileBursts: 4,
  /** Share of the level, and runs of failures since a rate was measured. They are so if the lane is cut this far. */
  futileCut: 0.25,
  futileRepeats: 2,
  /** Successes, and a factor on the runs needed. Giving up cuts was a mistake if the alarm rings within so many. */
  mistakeCalls: 50,
  mistakeFactor: 3,
  /** Share of calls. The most that is believed to be background after futile cuts. */
  mostProven: 0.97,
  /** Weight that such a background keeps at each failure. A small error in it would ring the alarm. */
  provenFade: 0.995,

  // Restraint after refusals.
  /** Share. A cut goes this far below the level that was refused, and further for each cut in a row. */
  dip: 0.12,
  /** Share of a refusal's latency. Others that ended within about this were in flight beside it. */
  overlap: 0.7,
  /** Calls from a cut until that level is tried again: at first, at least and at most. The most sets the share refused. */
  firstCycleCalls: 15,
  fewestCycleCalls: 4,
  mostCycleCalls: 64,
  /** The most for a cap, whose refused slot tries again at once. */
  mostCapCycleCalls: 128,
  /** Factors on those calls, for a refusal below the level (others compete) and for one above it (the level holds). */
  hasten: 3,
  relax: 2,
  /** Slots added to a cap when those calls are turned into time, or the smallest of a fleet would regrow last. */
  cycleSlots: 4,
  /** Latencies, and ms. Bounds on that cycle. */
  cycleLatencies: 2.5,
  shortestCycleMs: 250,
  longestCycleMs: 120_000,
  /** Ms. A Retry-After stops the lane for a second at least, so a cycle after one is long. */
  retryAfterCycleMs: 8000,
  /** Share of the time for which every call was refused. A long wait means a long window, and so a long cycle. */
  blockedCycle: 0.5,
  /** Times the mean rate, and the least share of the earlier rate. Bounds on the pace after a first long block. */
  resumeFactor: 3,
  leastResumed: 0.03,
  /** Cycles after which a restraint lapses, even if there has been too little work to test it. */
  oldestAge: 20,
  /** Calls. A rate is measured over no fewer. */
  rateCalls: 8,
  /** Ms. Latency as assumed until a call has succeeded. */
  assumedMs: 100,
  /** Share of the time spent failing that passes before the next trial call, and the most ms for 503s and for 429s. */
  backoff: 0.5,
  outageTrialMs: 1000,
  quotaTrialMs: 10_000,
  /** Cuts in a row with no call accepted, which make an outage. */
  outageCuts: 6,

  // Calls that hang.
  /** Factor on the number of doomed calls expected. No more than that get slots of their own. */
  spareFactor: 1.3,
  /** Ms, and times the slowest call. With no call ending for both, the downstream hangs. */
  hangMs: 5000,
  hangFactor: 4,
};

/** Stands for infinity. */
export const FOREVER = Number.MAX_VALUE;
