import { labelOf } from './bounds.js';
import { element, meter } from './dom.js';
import { count, duration, plural, span } from './format.js';
import { HEALTHS } from './health.js';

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

const healthOfKey = ({ health, outageMs }) => (outageMs === undefined ? health : 'failing');

/** What a lane's health and its own limit do not tell, for its closed row. */
export function noteOn({ keys, shared, overdue, isComparing, keepUnder = [] }) {
  const healths = (keys?.troubled ?? []).map(healthOfKey);
  const notes = [...new Set(healths)].flatMap((health) => {
    const { label, trouble } = HEALTHS[health];
    const number = healths.filter((other) => other === health).length;
    // The list is cut short at ten.
    return trouble > 0 && `${HEALTHS[healths[9]]?.trouble > 0 ? 'at least ' : ''}${plural(number, 'key')} ${label}`;
  });
  notes.push(!keys && overdue > 0 && `${count(overdue)} overdue`, isComparing && 'being compared');
  notes.push(...keepUnder.map(({ name, isUnmet }) => isUnmet && `“${name}” stays over its max`));
  const share = shared?.limit !== undefined && `share: ${count(shared.share)} of ${count(shared.limit)}`;
  return [...notes, share, shared?.reachable === false && 'Redis does not answer'].filter(Boolean).join(' · ');
}

export function quotaMeter({ source, unit, limit, perMs, used, key }) {
  const label =
    source === 'declared' ? `${unit} per ${duration(perMs)}, in this process` : `${unit}, as the downstream reports`;
  return meter(
    `quota${key === undefined ? '' : ` of ${key}, the fullest`}: ${label}`,
    `${count(used)} / ${count(limit)}`,
    used / limit,
  );
}

export const readingMeter = ({ name, value, max }) =>
  meter(`keepUnder: ${name}`, `${value === undefined ? '–' : count(value)} / ${count(max)}`, value / max);

export function keyEntry(entry) {
  const { key, boundBy, inFlight, limit, advice, waiting, retrying, outageMs, stalledMs } = entry;
  const advised = advice ? `, advised ${count(advice.limit)}` : '';
  const figures = `${count(inFlight)} / ${count(limit)} in flight${advised}, ${count(waiting + retrying)} waiting`;
  const { label, tone } = HEALTHS[healthOfKey(entry)];
  const ms = outageMs ?? stalledMs;
  const health = element('span', 'chip', ms === undefined ? label : `${label} for ${span(ms)}`);
  health.dataset.tone = tone;
  const bound = waiting > 0 ? [element('span', 'chip', labelOf(boundBy))] : [];
  return element('li', '', element('div', '', element('b', '', key), figures, health, ...bound));
}
