import { element, meter } from './dom.js';
import { count, duration, plural, span } from './format.js';

const SHED_REASONS = { queueFull: 'at a full queue', waitTooLong: 'for too long a wait', outage: 'in an outage' };

const listed = (counts, words = {}) =>
  Object.entries(counts)
    .filter(([, number]) => number > 0)
    .map(([name, number]) => `${count(number)} ${words[name] ?? name}`)
    .join(', ');

function describeShared({ limit, share, members, reachable }) {
  const slots = limit === undefined ? 'quotas only' : `${count(share)} of ${plural(limit, 'slot')} here`;
  return `${slots}, ${plural(members, 'member')}${reachable ? '' : ', when Redis last answered'}`;
}

export function factsOf({ outcomes, shed, retrying, polls, residenceMs, oldestSlotAgeMs, pool, keys, shared }) {
  const facts = {
    'Outcomes so far': listed(outcomes),
    'Shed so far': listed(shed, SHED_REASONS),
    'In a retry delay': retrying > 0 && count(retrying),
    'Submitted to finished, mean of the latest calls': residenceMs > 0 && duration(residenceMs),
    'Oldest running task': oldestSlotAgeMs > 0 && duration(oldestSlotAgeMs),
    'Polls so far': listed(polls ?? {}),
    Pool: pool?.name,
    Keys: keys && `${count(keys.busy)} busy of ${count(keys.known)} known`,
    'Shared limit': shared && describeShared(shared),
  };
  return Object.entries(facts)
    .flatMap(([name, value]) => (value ? [`${name}: ${value}`] : []))
    .join(' · ');
}

/** What a lane's health and its own limit do not tell, for its closed row. */
export function noteOn({ keys, shared }) {
  const keysWith = (field, word) => {
    const troubled = keys?.troubled ?? [];
    const number = troubled.filter((key) => key[field] !== undefined).length;
    // The list is cut short at ten, and has those of one kind together.
    return number > 0 && `${troubled[9]?.[field] === undefined ? '' : 'at least '}${plural(number, 'key')} ${word}`;
  };
  const notes = [keysWith('outageMs', 'failing'), keysWith('stalledMs', 'stalled')];
  const share = shared?.limit !== undefined && `share: ${count(shared.share)} of ${count(shared.limit)}`;
  return [...notes, share, shared?.reachable === false && 'Redis does not answer'].filter(Boolean).join(' · ');
}

export function quotaMeter({ source, unit, limit, perMs, used }) {
  const label =
    source === 'declared' ? `${unit} per ${duration(perMs)}, in this process` : `${unit}, as the downstream reports`;
  return meter(`quota: ${label}`, `${count(used)} / ${count(limit)}`, used / limit);
}

export function keyEntry({ key, boundBy, inFlight, limit, waiting, retrying, outageMs, stalledMs }) {
  const figures = `${count(inFlight)} / ${count(limit)} in flight, ${count(waiting + retrying)} waiting`;
  const [word, ms] = outageMs === undefined ? ['stalled', stalledMs] : ['failing', outageMs];
  const state = element('span', 'chip', ms === undefined ? boundBy : `${word} for ${span(ms)}`);
  if (ms !== undefined) state.dataset.tone = 'bad';
  return element('li', '', element('div', '', element('b', '', key), figures, state));
}
