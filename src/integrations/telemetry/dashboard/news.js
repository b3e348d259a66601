import { linkTo } from './address.js';
import { element, find, listIn } from './dom.js';
import { sentence, timeOfDay } from './format.js';

function entry(at, head, words) {
  return element('li', '', element('div', '', element('time', '', timeOfDay(at)), ...head), element('p', '', words));
}

export function changeOf({ from, to, applied }) {
  const change = from === to ? `holds ${to}` : `${from} → ${to}`;
  return applied ? change : `advice: ${change}`;
}

export function decisionEntry(decision, title) {
  const { at, applied, boundBy, reason } = decision;
  const head = [...title, element('span', 'change', changeOf(decision)), element('span', 'chip', boundBy)];
  return entry(at, head, applied ? sentence(reason) : `Under enforce: ${sentence(reason)}`);
}

function laneLink(lane) {
  const link = Object.assign(element('a', '', lane), { href: linkTo(lane) });
  // The view may have changed since.
  link.addEventListener('click', () => (link.href = linkTo(lane)));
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
