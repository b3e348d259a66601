/** Each `boundBy` in plain words: what it means, and what to do about it in a lane that is otherwise well. */
export const BOUNDS = {
  outage: {
    headline: 'The downstream is failing.',
    action: 'Fix the downstream. Trial calls go on, and the limit returns by itself. Another replica would not help.',
  },
  memory: {
    headline: 'This process is short of memory.',
    action: 'Give it more memory, hold less in each task, or look for a leak. Another replica would help.',
  },
  cpu: {
    headline: 'This process is short of CPU.',
    action: 'Another replica would help, as would moving heavy computation to worker threads.',
  },
  share: {
    headline: 'The lanes are sharing the capacity of this process.',
    action: 'It grows by itself while CPU and memory allow. If this lasts, raise maxCapacity or add a replica.',
  },
  pool: {
    headline: 'The connection pool is fully booked.',
    action: 'Enlarge the pool if the database has room. Another replica would help only then, too.',
  },
  quota: {
    headline: 'A rate limit sets the pace.',
    action: 'Get a higher quota, or raise a declared rate. Another replica would not help with a shared quota.',
  },
  ceiling: {
    headline: 'Your own ceiling holds work back.',
    action: 'Raise maxConcurrency if the downstream may take more.',
  },
  ordering: {
    headline: 'Work is queued behind busy keys.',
    action: 'Spread the work over more keys, or relax the ordering. Another replica would not help.',
  },
  downstream: {
    headline: 'The downstream sets the limit.',
    action: 'To go faster, speed up what the handler calls. Another replica would not help.',
  },
  keepUnder: {
    headline: 'A keepUnder reading holds work back.',
    action: 'That is what it is for. To go faster, raise its max. Another replica would not help.',
  },
  paused: { headline: 'The program has paused it.', action: 'Nothing starts until resume() is called.' },
  demand: { headline: 'Keeping up.', action: 'Nothing to do.' },
};

/** Any other word is the user's own name for a `keepUnder` reading. */
const isOurs = (boundBy) => boundBy !== 'keepUnder' && Object.hasOwn(BOUNDS, boundBy);
export const kindOf = (boundBy) => (isOurs(boundBy) ? boundBy : 'keepUnder');
export const labelOf = (boundBy) => (isOurs(boundBy) ? boundBy : `keepUnder: ${boundBy}`);

/**
 * An observing lane is always at its fixed number; what would bound it under enforce is the news.
 * A worker that cannot poll does not know whether there is work, so it has no bound.
 */
export const boundOf = (lane) => (lane.health === 'cannotPoll' ? undefined : kindOf((lane.advice ?? lane).boundBy));
