/** What the law tells an operator. The sentences are constant, so that they can be counted; figures go in evidence. */
export const REASONS = {
  opening: 'Measuring the starting limit.',
  bornFlooded: 'The first calls were far faster than the next, so the starting limit was too high.',
  waiting: 'Work is waiting, so a higher limit is being tried.',
  paid: 'The higher of the last two limits gave more throughput, so a higher one still is being tried.',
  crowded: 'The higher of the last two limits added latency, so a lower one is being tried.',
  atKnee: 'This is near the knee: more concurrency would add latency, not throughput.',
  noKnee: 'No knee has been met so far.',
  probeDown: 'Probing a lower limit.',
  probeUp: 'Probing a higher limit.',
  grew: 'Probes showed that more concurrency gives more throughput.',
  shrank: 'Probes showed that less concurrency loses next to no throughput.',
  room: 'Probes found room to spare, so a higher limit is being tried.',
  rose: 'Latency rose, so a lower limit is being tried.',
  fell: 'Latency fell, so a higher limit is being tried.',
  refused: 'Calls above this limit fail.',
  failing: 'Calls fail even one at a time, so they are spaced out.',
  quota: 'Calls above this rate are refused.',
  outage: 'Every call is failing, so only single trial calls are sent.',
  recovering: 'Calls were refused, so starts are spaced out and sped up by degrees.',
  hung: 'No call has finished for far longer than any has taken, so the limit is halved.',
} as const;

export type Reason = keyof typeof REASONS;

/** The same for `observe` mode. */
export const OBSERVED = {
  unused: 'The limit would stay, since no work waits on it.',
  unknown: 'It cannot tell whether the limit is too high or too low: too few calls have run with the lane half empty.',
  crowded: 'Calls are much slower with the lane full than with it half empty, so a lower limit would be tried.',
  nearKnee: 'Calls are a little slower with the lane full than with it half empty, so the limit would stay.',
  roomy: 'Work is waiting, and calls are no slower with the lane full, so a higher limit would be tried.',
  failing: 'More calls are failing, so a lower limit would be tried.',
  quota: 'Calls above this rate are refused, so starts would be spaced out.',
  outage: 'Every call is failing, so only single trial calls would be sent.',
} as const;
