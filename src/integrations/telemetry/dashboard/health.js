/** Worst first. `trouble` orders the lanes; a busy lane goes in and out of `heldBack`, so that counts as none. */
export const HEALTHS = {
  cannotPoll: { label: 'cannot poll', tone: 'bad', trouble: 2 },
  cannotReport: { label: 'cannot report', tone: 'bad', trouble: 2 },
  stalled: { label: 'stalled', tone: 'bad', trouble: 2 },
  failing: { label: 'failing', tone: 'bad', trouble: 2 },
  shedding: { label: 'shedding', tone: 'warn', trouble: 1 },
  slowing: { label: 'slowing', tone: 'warn', trouble: 1 },
  heldBack: { label: 'held back', tone: 'held', trouble: 0 },
  fine: { label: 'fine', tone: 'calm', trouble: 0 },
};

/** The part of the recent calls that failed; nothing if none has finished. */
export const failureRate = ({ recent: { succeeded, failed } }) =>
  succeeded + failed > 0 ? failed / (succeeded + failed) : undefined;
