import { BOUNDS } from './bounds.js';
import { element, find, setChildren } from './dom.js';
import { sentence, timeOfDay } from './format.js';

function entry(at, title, note, words) {
  const head = element('div', '', element('time', '', timeOfDay(at)), element('b', '', title), ...note);
  return element('li', '', head, element('p', '', sentence(words)));
}

function decisionEntry({ at, lane, from, to, applied, boundBy, reason }) {
  const change = from === to ? `holds ${to}` : `${from} → ${to}`;
  const bound = element('span', 'bound', boundBy);
  bound.dataset.tone = BOUNDS[boundBy].tone;
  return entry(at, lane, [element('span', 'change', applied ? change : `advice: ${change}`), bound], reason);
}

const warningEntry = ({ at, code, message }) => entry(at, code, [], message);

/** A list, newest first, that keeps the nodes of entries it already shows. */
function feed(list, render) {
  let nodes = new Map();
  return (events) => {
    const keyed = events.toReversed().map((event) => [JSON.stringify(event), event]);
    nodes = new Map(keyed.map(([key, event]) => [key, nodes.get(key) ?? render(event)]));
    setChildren(list, [...nodes.values()]);
  };
}

const showDecisions = feed(find('#decisions ol'), decisionEntry);
const showWarnings = feed(find('#warnings ol'), warningEntry);

export function showNews({ decisions, warnings }) {
  showDecisions(decisions);
  showWarnings(warnings);
  find('#decisions .hint').hidden = decisions.length > 0;
  find('#warnings').hidden = warnings.length === 0;
}
