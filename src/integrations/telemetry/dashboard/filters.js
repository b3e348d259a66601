import { address } from './address.js';
import { BOUNDS, boundOf } from './bounds.js';
import { element, find, setText } from './dom.js';
import { count } from './format.js';
import { HEALTHS } from './health.js';

const GROUPS = [
  { key: 'health', choices: HEALTHS, of: (lane) => lane.health },
  { key: 'bound', choices: BOUNDS, of: boundOf },
  { key: 'mode', choices: { enforce: {}, observe: {}, fixed: {} }, of: (lane) => lane.mode },
];

/** A value that has no chip could not be switched off, so it filters nothing. */
const chosenIn = ({ key, choices }) => [...address[key]].filter((value) => Object.hasOwn(choices, value));

function passing(lanes, groups) {
  const search = address.search.trim().toLowerCase();
  const tests = groups.map((group) => [group.of, chosenIn(group)]).filter(([, chosen]) => chosen.length > 0);
  return lanes.filter(
    (lane) =>
      (lane.name.toLowerCase().includes(search) || lane.foundKeys?.length > 0) &&
      tests.every(([of, chosen]) => chosen.includes(of(lane))),
  );
}

/** The search and the chips. A lane must match the search, and one chosen chip of each group that has any. */
export class Filters {
  #chips = [];

  constructor(onChange) {
    for (const group of GROUPS) {
      for (const [value, { label = value, tone, headline = '' }] of Object.entries(group.choices)) {
        const node = Object.assign(element('button', 'chip'), { type: 'button', title: headline, hidden: true });
        if (tone) node.dataset.tone = tone;
        node.addEventListener('click', () => {
          if (!address[group.key].delete(value)) address[group.key].add(value);
          onChange();
        });
        find(`#by-${group.key}`).append(node);
        this.#chips.push({ group, value, label, node });
      }
    }
  }

  get inUse() {
    return address.search !== '' || GROUPS.some((group) => chosenIn(group).length > 0);
  }

  /** Returns the lanes that match. Each chip counts the lanes that it would show beside the other groups' choices. */
  apply(lanes) {
    const others = (group) => GROUPS.filter((other) => other !== group);
    const candidates = new Map(GROUPS.map((group) => [group, passing(lanes, others(group))]));
    for (const { group, value, label, node } of this.#chips) {
      const number = candidates.get(group).filter((lane) => group.of(lane) === value).length;
      const isChosen = address[group.key].has(value);
      setText(node, number > 0 || isChosen || node === document.activeElement ? `${label} ${count(number)}` : '');
      node.setAttribute('aria-pressed', String(isChosen));
    }
    return passing(lanes, GROUPS);
  }
}
