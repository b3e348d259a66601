/**
 * The law's tuned numbers, with units and reasons. A "log" is the natural logarithm of a ratio, so 0.1 is about 10%.
 * It is not frozen, so that the ablation benchmark can switch a mechanism off.
 */
export const TUNING = {
  // Readings.
  /** Calls. Fewer say nothing of their own spread. */
  fewestCalls: 8,
  /** Share of the calls in flight that must have been replaced, or only the fastest would be seen. */
  leastTurnover: 0.75,
  /** The same for calls that all take equally long. The ones that a doubling added are then enough. */
  alikeTurnover: 0.45,
  /** Log. A search step ends once latency is known this well. */
  precision: 0.07,
  /** Turnovers, and calls. A step that has had both ends however noisy it is, since waiting costs throughput too. */
  mostTurnovers: 2,
  enoughCalls: 24,
  /** Ms. A shorter step would measure the event loop. */
  shortestStepMs: 20,
  /** Times the variance of log latency. Calls that end before the rest of their group are this much too fast. */
  earlyBias: 0.3,
  /** Variance of log latency. More than this is two kinds of call, such as cache hits and misses, and adds no bias. */
  mostSpread: 3,
  /** Share of calls that end with work waiting on the limit. From here on, a higher limit would be used. */
  fullShare: 0.1,
  /** Share of calls that end with work waiting. Below it the lane keeps up, and is not made to wait for a probe. */
  backlogShare: 0.8,
  /** Share of the limit. A polled worker's slots also wait on polls, so its handlers fill only some of them. */
  usedShare: 0.125,
  /** Log. How far latency is taken to drift between readings until that has been measured. */
  firstDrift: 0.03,
  /** Ms, and calls. Measuring a call this brief costs a good part of it, so that many are skipped between two. */
  briefMs: 0.25,
  briefSkip: 16,

  // Fitting a curve.
  /** Comparisons kept. */
  memory: 32,
  /** Weight that a comparison keeps each time another is made. */
  fade: 0.99,
  /** Log. Loads closer than this count as one. */
  sameLoad: 0.06,
  /** Standard errors. A comparison further off than this may be a hiccup, and counts for less. */
  outlier: 2,
  /** Log. How far from the starting limit the knee is expected to be, before any evidence. */
  priorWidth: 1,
  /** Logs. No real curve is just like a model: the error in any comparison, and for each log of load and of thrashing. */
  misfit: 0.015,
  misfitPerLoad: 0.06,
  misfitPerThrash: 0.3,
  /** Log. A search's readings are taken while the queue still settles. */
  searchMisfit: 0.1,
  /** Factor on a comparison's variance, since each reading is used in two. */
  reuse: 1.4,
  /** Log of odds. A probe this unlike the earlier ones shows that the downstream has changed. */
  changeOdds: 5,

  // Searching.
  /** Factor on the limit for each step. A larger one would save time, and flood further. */
  stride: 2,
  /** Log, and standard errors on top. Latency this close to its floor has not risen. */
  flat: 0.08,
  flatErrors: 0.7,
  /** Standard errors on top of `flat`. Latency further than this from what a search foretold is others' doing. */
  foretoldErrors: 1.5,
  /** Chance that the knee is lower still, for a search to go on down. */
  goOnDown: 0.3,
  /** Crowding among the first calls, and standard errors on top while few have ended, that shows too high a start. */
  floodedCrowding: 0.15,
  floodedErrors: 4,
  /** Log, and standard errors. Two readings in a row this far from the usual start a search. */
  surprise: 0.35,
  surpriseErrors: 3,
  /** Share of the last move that latency may follow with no surprise, since others may not have moved with us. */
  slack: 0.5,
  /** Factor. A fall this large in the variance of latency starts a search too. */
  otherSpread: 30,
  /** Factor. The deepest first cut after latency has risen. */
  deepestCut: 4,

  // Probing.
  /** Ms, and latencies. The least time between two probes. */
  shortestPeriodMs: 1024,
  latenciesPerPeriod: 8,
  /** Latencies, and a log. Each half of a probe lasts the first, and longer if that gives latency to within the second. */
  latenciesPerBeat: 2,
  beatPrecision: 0.045,
  /** Shares of a beat at its start and end, in which calls are not counted because the load is changing. */
  beatHead: 0.15,
  beatTail: 0.1,
  /** A probe steps by a log of `swing × limit ^ -swingPower`, at most `widestSwing`: few calls need a wide step. */
  swing: 0.55,
  swingPower: 0.35,
  widestSwing: 0.4,
  /** Log. The least cut past the knee, so that a flood ends in a few probes. */
  leastCut: 0.35,
  /** Factors, and crowding. The most that one probe may raise the limit, with and without that much of its own. */
  mostGrowth: 1.5,
  minorGrowth: 1.25,
  minority: 0.4,
  /** Chance that the knee is above a probe, and crowding. With both, a lane that is in control takes a whole stride. */
  roomChance: 0.8,
  roomCrowding: 0.15,

  // Sharing the downstream.
  /** Crowding. With this much, latency follows our own steps: we are alone, or the fleet is in step. */
  inControl: 0.75,
  /** Probes that must show it, since one may do so by chance. */
  controlProbes: 2,
  /** Crowding, and a log. With less than the first, growth may raise latency by the second if no others have shown. */
  majority: 0.5,
  mostRise: 0.55,
  /** Crowding. Where others have shown, more than this is a queue, so growth would only take from them. */
  queueing: 0.3,

  // Noticing refusals.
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
