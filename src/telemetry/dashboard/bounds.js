/** Each `boundBy` in plain words. `tone` is calm (nothing to do), held (something could be raised) or bad. */
export const BOUNDS = {
  outage: {
    tone: 'bad',
    headline: 'The downstream is failing.',
    action: 'Fix the downstream. Trial calls go on, and the limit returns by itself. Another replica would not help.',
  },
  memory: {
    tone: 'bad',
    headline: 'This process is short of memory.',
    action: 'Give it more memory, hold less in each task, or look for a leak. Another replica would help.',
  },
  cpu: {
    tone: 'held',
    headline: 'This process is short of CPU.',
    action: 'Another replica would help, as would moving heavy computation to worker threads.',
  },
  share: {
    tone: 'held',
    headline: 'The lanes are sharing the capacity of this process.',
    action: 'It grows by itself while CPU and memory allow. If this lasts, raise maxCapacity or add a replica.',
  },
  pool: {
    tone: 'held',
    headline: 'The connection pool is fully booked.',
    action: 'Enlarge the pool if the database has room. Another replica would help only then, too.',
  },
  quota: {
    tone: 'held',
    headline: 'A rate limit sets the pace.',
    action: 'Get a higher quota, or raise a declared rate. Another replica would not help with a shared quota.',
  },
  ceiling: {
    tone: 'held',
    headline: 'Your own ceiling holds work back.',
    action: 'Raise maxConcurrency if the downstream may take more.',
  },
  ordering: {
    tone: 'held',
    headline: 'Work is queued behind busy keys.',
    action: 'Spread the work over more keys, or relax the ordering. Another replica would not help.',
  },
  downstream: {
    tone: 'tuned',
    headline: 'The downstream sets the limit.',
    action: 'To go faster, speed up what the handler calls. Another replica would not help.',
  },
  paused: { tone: 'held', headline: 'The program has paused it.', action: 'Nothing starts until resume() is called.' },
  demand: { tone: 'calm', headline: 'Keeping up.', action: 'Nothing to do.' },
};

/** A worker that cannot reach its queue sees no work, which must not read as keeping up. */
export const UNREACHABLE = {
  tone: 'bad',
  headline: 'Polls of the queue are failing.',
  action: 'Check the queue server, its address and the credentials. Polling goes on by itself.',
};

/** An observing lane is always at its fixed number; what would bound it under enforce is the news. */
export const boundOf = (lane) => (lane.advice ?? lane).boundBy;

export function actionFor(lane) {
  const { mode, limit, advice, boundBy } = lane;
  if (lane.pollsFailing) return UNREACHABLE.action;
  if (mode === 'fixed' && boundBy === 'ceiling') return 'Set mode to observe to learn whether another limit is better.';
  if (advice?.boundBy !== 'downstream') return BOUNDS[boundOf(lane)].action;
  if (advice.limit === limit) return 'Only enforce can try other limits and measure what they bring.';
  return 'If the advice looks right over time, set mode to enforce.';
}

export function adviceFor({ limit, advice }) {
  if (!advice) return '';
  if (advice.boundBy === 'quota' && advice.limit === limit) return 'Observing only: enforce would pace the starts.';
  if (advice.limit === limit) return `Observing only: enforce would keep the limit at ${limit} for now.`;
  const verb = advice.limit > limit ? 'raise' : 'lower';
  return `Observing only: enforce would next ${verb} the limit from ${limit} to ${advice.limit}.`;
}
