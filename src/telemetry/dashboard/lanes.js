import { BOUNDS, boundOf } from './bounds.js';
import { element, find, setChildren, setText } from './dom.js';
import { count, plural } from './format.js';
import { LaneRow } from './lane-row.js';

const PAGE = 20;
/** Up to this many lanes start open; of more, only the first. */
const FEW = 4;
const MOST_PLOTTED = 12;

const byName = new Intl.Collator('en', { numeric: true }).compare;

/** The list of lanes, with its search, order, filter by bound and paging. */
export class Lanes {
  #rows = new Map();
  #lanes = [];
  /** Rows that swapped places each second could not be clicked, so an order holds until it is chosen again. */
  #ranks = new Map();
  #chips = new Map();
  #bound;
  #shown = PAGE;
  #opened = false;
  #refresh;

  constructor(refresh) {
    this.#refresh = refresh;
    find('#filter').addEventListener('input', () => this.#restart());
    find('#order').addEventListener('change', () => this.#restart());
    find('#more').addEventListener('click', () => {
      this.#shown *= 3;
      this.#render();
    });
    for (const [bound, { tone, headline }] of Object.entries(BOUNDS)) {
      const chip = Object.assign(element('button', 'bound'), { type: 'button', title: headline, hidden: true });
      chip.dataset.tone = tone;
      chip.addEventListener('click', () => {
        this.#bound = this.#bound === bound ? undefined : bound;
        this.#restart();
      });
      this.#chips.set(bound, chip);
      find('#bounds').append(chip);
    }
  }

  /** The open lanes nearest to the screen. */
  get plotted() {
    const distance = ({ node }) => Math.abs(node.getBoundingClientRect().top - innerHeight / 2);
    return [...this.#rows]
      .filter(([, { node }]) => node.open && node.isConnected)
      .sort(([, one], [, other]) => distance(one) - distance(other))
      .slice(0, MOST_PLOTTED)
      .map(([name]) => name);
  }

  show({ lanes, lanesLeftOut, times, laneSeries }) {
    this.#lanes = lanes;
    const names = new Set(lanes.map(({ name }) => name));
    for (const [name, row] of this.#rows) {
      if (names.has(name)) continue;
      row.dropPlots();
      this.#rows.delete(name);
    }
    if (lanes.some(({ name }) => !this.#ranks.has(name))) this.#rank();
    this.#render();
    for (const [name, columns] of laneSeries) this.#rows.get(name)?.draw(times, columns);
    setText(find('#left-out'), lanesLeftOut > 0 ? `${plural(lanesLeftOut, 'further lane')} cannot be shown.` : '');
  }

  #restart() {
    this.#shown = PAGE;
    this.#rank();
    this.#render();
  }

  #rank() {
    const key = find('#order').value;
    const compare = (one, other) => (key === 'name' ? 0 : other[key] - one[key]) || byName(one.name, other.name);
    this.#ranks = new Map(this.#lanes.toSorted(compare).map(({ name }, rank) => [name, rank]));
  }

  #render() {
    const search = find('#filter').value.trim().toLowerCase();
    const found = this.#lanes.filter(({ name }) => name.toLowerCase().includes(search));
    const matching = found
      .filter((lane) => !this.#bound || boundOf(lane) === this.#bound)
      .sort((one, other) => this.#ranks.get(one.name) - this.#ranks.get(other.name));
    const nodes = matching.slice(0, this.#shown).map((lane) => this.#rowFor(lane).node);
    setChildren(find('#rows'), nodes);
    if (!this.#opened && nodes.length > 0) {
      this.#opened = true;
      for (const node of nodes.length <= FEW ? nodes : [nodes[0]]) node.open = true;
    }

    for (const [bound, chip] of this.#chips) {
      const number = found.filter((lane) => boundOf(lane) === bound).length;
      setText(chip, number > 0 || bound === this.#bound ? `${bound} ${count(number)}` : '');
      chip.setAttribute('aria-pressed', String(bound === this.#bound));
    }
    find('#tools').hidden = this.#lanes.length <= FEW && !search && !this.#bound;
    setText(find('#more'), matching.length > nodes.length ? `Show more (${nodes.length} of ${matching.length})` : '');
    const none = this.#lanes.length === 0 ? 'No lane is open. Limiters and workers appear here.' : 'No lane matches.';
    setText(find('#empty'), nodes.length === 0 ? none : '');
  }

  #rowFor(lane) {
    if (!this.#rows.has(lane.name)) this.#rows.set(lane.name, new LaneRow(this.#refresh));
    const row = this.#rows.get(lane.name);
    row.show(lane);
    return row;
  }
}
