import { BOUNDS, boundOf, kindOf } from './bounds.js';
import { count, duration, percent, sentence, span } from './format.js';
import { failureRate } from './health.js';

/** From this part of its calls, refusals say that a lane must not be told to send more. */
const NOTABLE_REFUSALS = 0.01;

const COMPARE = 'compare() tells whether a higher or a lower number does better.';

function describeFailures(lane) {
  const { succeeded, failed, refused, spanMs } = lane.recent;
  if (failed === 0) return 'Its latest calls failed.';
  const rates = {
    succeeded,
    'were refused or timed out': refused,
    [refused > 0 ? 'failed otherwise' : 'failed']: failed - refused,
  };
  const listed = Object.entries(rates).flatMap(([verb, rate]) => (rate > 1e-9 ? `${count(rate)} ${verb}` : []));
  return `${percent(failureRate(lane))} of calls failed in the last ${span(spanMs)}. Each second, ${listed.join(', ')}.`;
}

function refusing(lane) {
  const { mode, recent } = lane;
  const reason = describeFailures(lane);
  if (mode !== 'enforce') {
    const unchecked = `${reason} In ${mode} mode the limit does not drop, so calls keep going out.`;
    if (recent.succeeded === 0) {
      const action = 'Fix the downstream. Set mode to enforce to spare it meanwhile.';
      return { headline: BOUNDS.outage.headline, reason: unchecked, action };
    }
    const action = 'Lower concurrency, or set mode to enforce. A higher limit or another replica would add refusals.';
    return { headline: 'The downstream is refusing calls.', reason: unchecked, action };
  }
  const action = 'The lane backs off by itself. If this lasts, check the downstream, and lower any minConcurrency.';
  return { headline: 'The downstream is refusing calls.', reason, action };
}

function failing(lane) {
  const { failed, refused } = lane.recent;
  if (lane.boundBy === 'outage') return { ...BOUNDS.outage, reason: sentence(lane.reason) };
  if (lane.isAllAborted) {
    const action =
      'If a timer aborts them, the downstream is too slow for it. Use timeoutMs, which counts as overload.';
    return { headline: 'Every call is aborted.', reason: 'None of its latest calls has succeeded.', action };
  }
  if (refused > failed / 2) return refusing(lane);
  return {
    headline: 'Calls are failing.',
    reason: describeFailures(lane),
    action: "Read the handler's errors. They do not look like overload; if they are, say so with classify.",
  };
}

/** Nothing unless the limit that processes share is what holds the lane. */
function byShared({ shared, boundBy, evidence }) {
  const isAtShare = boundBy === 'ceiling' && shared && 'members' in evidence;
  // Without Redis it gets no more of a shared quota either.
  if (shared?.reachable === false && (isAtShare || boundBy === 'quota')) {
    const action = 'Check Redis and its address. The lane joins again by itself. Another replica would not help.';
    return { headline: 'Redis does not answer.', action };
  }
  if (!isAtShare) return undefined;
  const action = "Raise shareThrough's maxConcurrency in every process. Another replica would not help.";
  return { headline: 'The shared limit holds work back.', action };
}

function bounded(lane) {
  const { mode, advice, recent } = lane;
  const bound = boundOf(lane);
  const { headline, action } = BOUNDS[bound];
  const own = { headline: BOUNDS[kindOf(lane.boundBy)].headline, reason: sentence(lane.reason) };
  // A keyed limiter calls it the downstream when its keys are at their own limits, even fixed ones.
  const isAtKeyLimits = lane.keys && mode !== 'enforce' && lane.boundBy === 'downstream';
  const isRefused = recent.refused > NOTABLE_REFUSALS * (recent.succeeded + recent.failed);
  if (isRefused && (lane.boundBy === 'ceiling' || isAtKeyLimits)) return refusing(lane);
  const unmet = lane.keepUnder?.find(({ isUnmet }) => isUnmet);
  if (unmet) {
    const fix = 'The lane has nothing more to give. Look for what else drives the reading up, or raise its max.';
    return { ...own, headline: `“${unmet.name}” stays over its max.`, action: fix };
  }
  if (byShared(lane)) return { ...own, ...byShared(lane) };
  if (lane.keys && lane.boundBy === 'ceiling') {
    return { ...own, action: 'Raise maxTotal if the process can take more. If calls hang, set timeoutMs.' };
  }
  if (isAtKeyLimits) {
    return { ...own, headline: 'Its keys are at their limits.', action: COMPARE };
  }
  if (bound === 'demand' && recent.failed > 0) {
    return { headline, reason: describeFailures(lane), action: 'Read the errors if that is more than usual.' };
  }
  // From one limit, a downstream that queues looks the same as one that is slow.
  const isAtItsNumber = mode !== 'enforce' && lane.boundBy === 'ceiling';
  if (isAtItsNumber) own.headline = 'Every slot is in use.';
  if (isAtItsNumber && bound === 'ceiling') return { ...own, action: COMPARE };
  if (advice && bound === 'outage') return { ...own, action: 'Check the downstream: its latest calls all failed.' };
  return { ...own, action: advice && bound === 'downstream' ? COMPARE : action };
}

function shedding(lane) {
  const { shed, spanMs } = lane.recent;
  const rate = `${count(shed)} calls a second were rejected without being run, in the last ${span(spanMs)}.`;
  if (lane.shed.outage > 0 && lane.keys?.troubled.some(({ outageMs }) => outageMs !== undefined)) {
    const action = 'Calls to a key that keeps failing are rejected after giveUpAfterMs. See the keys below.';
    return { headline: 'Calls are being shed.', reason: rate, action };
  }
  const fix = 'Send less, or let more calls wait with maxWaiting and maxWaitMs.';
  if (boundOf(lane) === 'demand') return { headline: 'Calls are being shed.', reason: rate, action: fix };
  const { reason, action } = bounded(lane);
  return { headline: 'Calls are being shed.', reason: `${rate} ${reason}`, action: `${fix} ${action}` };
}

function slowing({ mode, serviceMs, usualServiceMs, inFlight }) {
  const fix =
    mode === 'enforce'
      ? 'The lane adapts by itself; check the downstream.'
      : 'Lower concurrency, or set mode to enforce.';
  return {
    headline: 'Calls are getting slower.',
    reason: `They take ${duration(serviceMs)}, up from about ${duration(usualServiceMs)}, with ${count(inFlight)} in flight.`,
    action: `Unless the tasks have grown, the downstream is queuing them, and more at once would add to that. ${fix}`,
  };
}

const BY_HEALTH = {
  cannotPoll: () => ({
    headline: 'Polls of the queue are failing.',
    reason: 'The queue answers with errors, or not at all. Work may be waiting there unseen.',
    action: 'Check the queue server, its address and the credentials. Polling goes on by itself.',
  }),
  cannotReport: () => ({
    headline: 'Results are not reaching the queue.',
    reason: 'Jobs run, but reporting them fails or gets no answer, so they may run again.',
    action: 'Read the warnings. Check the queue server, and that this worker may write to it.',
  }),
  stalled: ({ inFlight, overdue, oldestSlotAgeMs }) => ({
    headline: 'Calls are hanging.',
    reason: `Of ${count(inFlight)} in flight, ${count(overdue)} overdue; the oldest has run for ${duration(oldestSlotAgeMs)}.`,
    action: 'Look for a call that hangs. Set timeoutMs, and pass the signal to what the handler waits on.',
  }),
  failing,
  shedding,
  slowing,
  heldBack: bounded,
  fine: bounded,
};

/** What is happening to a lane, why, and what to do. Bad health comes first, since the bound then misleads. */
export const wordsFor = (lane) => BY_HEALTH[lane.health](lane);

function nextStep({ advice, ...lane }) {
  const limit = advice.from ?? lane.limit;
  if (advice.boundBy === 'outage') return 'send only trial calls';
  if (advice.limit === limit)
    return advice.boundBy === 'quota' ? 'pace the starts' : `keep the limit at ${limit} for now`;
  return `next ${advice.limit > limit ? 'raise' : 'lower'} the limit from ${limit} to ${advice.limit}`;
}

/** For an observing lane: what enforce would do instead, set apart from what does happen. */
export function adviceFor(lane) {
  const { advice, health, reason } = lane;
  if (!advice || health === 'cannotPoll') return '';
  const isPlain = advice.boundBy === 'outage' || advice.reason === reason;
  const why = isPlain ? '' : ` Its reason would be: “${sentence(advice.reason)}”`;
  const whose = advice.key === undefined ? '' : `for ${advice.key}, the key that would get the least, `;
  return `Observing only: ${whose}enforce would ${nextStep(lane)}.${why}`;
}
