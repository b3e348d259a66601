import { linkTo } from './address.js';
import { labelOf } from './bounds.js';
import { element, find, listIn } from './dom.js';
import { sentence, timeOfDay } from './format.js';

function entry(at, head, words) {
  return element('li', '', element('div', '', element('time', '', timeOfDay(at)), ...head), element('p', '', words));
}

export function changeOf({ from, to, applied, key }) {
  const change = (key === undefined ? '' : `${key} `) + (from === to ? `holds ${to}` : `${from} → ${to}`);
  return applied ? change : `advice: ${change}`;
}

/** In doublings of the limit. A switch of mode or an outage counts as one at least. */
export const sizeOf = ({ from, to, mode, boundBy }) =>
  Math.max(Math.abs(Math.log2((to + 1) / (from + 1))), Number(mode !== undefined || boundBy === 'outage'));

/** A change is slight if it is small, or under half of the lane's greatest. A doubling never is. */
export const slightBelow = (decisions) => Math.min(1, Math.max(0.4, ...decisions.map((one) => sizeOf(one) / 2)));

export function decisionEntry(decision, title) {
  const { at, applied, boundBy, reason, mode, isSlight } = decision;
  const head = [
    ...title,
    element('span', isSlight ? 'change slight' : 'change', changeOf(decision)),
    element('span', 'chip', mode ? `mode: ${mode}` : labelOf(boundBy)),
  ];
  return entry(at, head, applied ? sentence(reason) : `Under enforce: ${sentence(reason)}`);
}

function laneLink(lane) {
  const link = Object.assign(element('a', '', lane), { href: linkTo(lane) });
  link.addEventListener('click', () => {
    // The view may have changed since.
    link.href = linkTo(lane);
    // The browser says nothing of a link to the address that it is at.
    if (link.hash === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  });
  return link;
}

const showDecisions = listIn(find('#decisions ol'), (decision) => decisionEntry(decision, [laneLink(decision.lane)]));
const showWarnings = listIn(find('#warnings ol'), ({ at, code, message }) =>
  entry(at, [element('b', '', code)], sentence(message)),
);

export function showNews({ decisions, warnings }) {
  showDecisions(decisions.toReversed());
  showWarnings(warnings.toReversed());
  find('#decisions .hint').hidden = decisions.length > 0;
  find('#warnings').hidden = warnings.length === 0;
}
