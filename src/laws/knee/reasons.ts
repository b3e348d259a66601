/** What the law tells an operator. The sentences are constant, so that they can be counted; figures go in evidence. */
export const REASONS = {
  opening: 'Measuring the starting limit.',
  tryingHigher: 'Work is waiting, so a higher limit is being tried.',
  tryingLower: 'A lower limit is being tried, in case it gives as much throughput.',
  grew: 'The higher of two limits gave more throughput, so a higher one still is being tried.',
  shrank: 'The lower of two limits gave as much throughput, so a lower one still is being tried.',
  rose: 'Calls have become slower or fail more, so a lower limit is being tried.',
  resting: 'No other limit has proved better.',
  yielded: 'Calls have slowed by more than this lane explains, so it gives back some of its growth.',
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
  unknown: 'Watching cannot tell whether another limit would do better. compare() can: it tries one on live work.',
  crowded: 'Calls are much slower the more of them run at once, so a lower limit would be tried.',
  failing: 'More calls are failing, so a lower limit would be tried.',
  quota: 'Calls above this rate are refused, so starts would be spaced out.',
  outage: 'Every call is failing, so only single trial calls would be sent.',
} as const;
