import { address, onNavigation, saveAddress } from './address.js';
import { find, setChildren, setText } from './dom.js';
import { Filters } from './filters.js';
import { plural } from './format.js';
import { failureRate, HEALTHS } from './health.js';
import { LaneRow } from './lane-row.js';

const PAGE = 20;
/** Up to this many lanes start open; of more, only the first. */
const FEW = 4;
const MOST_PLOTTED = 12;
/** Rows that swap places cannot be clicked, so the order holds for this long after the pointer or a key moves there. */
const HOLD_MS = 3000;

/** Plots and banners come a refresh or two after the rows, and move them. A linked lane is kept in view until then. */
const REVEALS = 3;

const ORDERS = {
  health: (lane) => HEALTHS[lane.health].trouble,
  name: () => 0,
  waiting: (lane) => lane.waiting,
  failed: (lane) => failureRate(lane) ?? 0,
  throughput: (lane) => lane.recent.succeeded,
  median: (lane) => lane.recent.medianMs ?? 0,
  oldest: (lane) => lane.oldestSlotAgeMs,
};

const byName = new Intl.Collator('en', { numeric: true }).compare;

/** The list of lanes, with its order and paging. */
export class Lanes {
  #rows = new Map();
  #lanes = [];
  #ranks = new Map();
  #heldUntil = 0;
  #filters = new Filters(() => this.#choose());
  #shown = PAGE;
  /** Rows that are open though nobody chose them. They stay out of the address until somebody opens or shuts one. */
  #openAtFirst;
  /** A linked lane that has yet to be scrolled to. */
  #sought;
  #revealsLeft = 0;
  #refresh;

  constructor(refresh) {
    this.#refresh = refresh;
    for (const key of ['search', 'order']) {
      find(`#${key}`).addEventListener('input', ({ target }) => {
        address[key] = target.value;
        this.#choose();
        // Only the server knows every key.
        refresh();
      });
    }
    for (const type of ['pointermove', 'pointerdown', 'keydown']) {
      find('#rows').addEventListener(type, () => (this.#heldUntil = performance.now() + HOLD_MS));
    }
    for (const type of ['wheel', 'pointerdown', 'keydown']) addEventListener(type, () => (this.#revealsLeft = 0));
    find('#more').addEventListener('click', () => this.#showMore());
    onNavigation(() => {
      if (!Object.hasOwn(ORDERS, address.order)) address.order = 'health';
      for (const key of ['search', 'order']) find(`#${key}`).value = address[key];
      [this.#sought] = address.lane;
      this.#revealsLeft = REVEALS;
      this.#openAtFirst = address.lane.size > 0 ? [] : undefined;
      this.#rank();
      if (this.#lanes.length > 0) this.#render();
      this.reveal();
    });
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

  show(state) {
    const { lanes, lanesLeftOut, plotted } = state;
    this.#lanes = lanes;
    if (performance.now() >= this.#heldUntil) this.#rank();
    this.#render();
    for (const past of plotted) this.#rows.get(past.name)?.draw(state, past);
    setText(find('#left-out'), lanesLeftOut > 0 ? `${plural(lanesLeftOut, 'further lane')} cannot be shown.` : '');
  }

  reveal() {
    const row = this.#rows.get(this.#sought);
    if (row && this.#revealsLeft-- > 0) row.reveal();
    if (row && this.#revealsLeft <= 0) this.#sought = undefined;
  }

  #choose() {
    saveAddress();
    this.#shown = PAGE;
    this.#rank();
    this.#render();
  }

  #showMore() {
    const before = new Set(this.#rows.values());
    this.#shown *= 3;
    this.#render();
    [...this.#rows.values()].find((row) => !before.has(row))?.focus();
  }

  #rank() {
    const figure = ORDERS[address.order];
    const sorted = this.#lanes.toSorted((one, other) => figure(other) - figure(one) || byName(one.name, other.name));
    this.#ranks = new Map(sorted.map(({ name }, rank) => [name, rank]));
  }

  #isOpen(name) {
    return address.lane.has(name) || (this.#openAtFirst?.includes(name) ?? false);
  }

  #toggled(name, isOpen) {
    if (isOpen) this.#refresh();
    const isFound = this.#lanes.some((lane) => lane.name === name && lane.foundKeys?.length > 0);
    if (isFound || isOpen === this.#isOpen(name)) return;
    for (const other of this.#openAtFirst?.splice(0) ?? []) if (this.#rows.has(other)) address.lane.add(other);
    address.lane.delete(name);
    // The latest comes first, since a link scrolls to its first lane.
    if (isOpen) address.lane = new Set([name, ...address.lane]);
    saveAddress();
  }

  #render() {
    const rankOf = ({ name }) => this.#ranks.get(name) ?? this.#ranks.size;
    const matching = this.#filters.apply(this.#lanes).sort((one, other) => rankOf(one) - rankOf(other));
    if (matching.length > 0) {
      this.#openAtFirst ??= matching.slice(0, matching.length <= FEW ? FEW : 1).map(({ name }) => name);
    }
    // A row that is being read does not vanish when others overtake it.
    const isInUse = ({ name }) => address.lane.has(name) || this.#rows.get(name)?.hasFocus;
    const shown = matching.filter((lane, index) => index < this.#shown || isInUse(lane));
    this.#showRows(shown);

    find('#tools').hidden = this.#lanes.length <= FEW && !this.#filters.inUse && !this.#lanes.some(({ keys }) => keys);
    setText(find('#more'), matching.length > shown.length ? `Show more (${shown.length} of ${matching.length})` : '');
    const none = this.#lanes.length === 0 ? 'No lane is open. Limiters and workers appear here.' : 'No lane matches.';
    setText(find('#empty'), shown.length === 0 ? none : '');
    const isMissing = this.#sought !== undefined && !this.#lanes.some(({ name }) => name === this.#sought);
    setText(find('#missing'), isMissing ? `The linked lane “${this.#sought}” is not open in this process.` : '');
  }

  #showRows(lanes) {
    const before = this.#rows;
    this.#rows = new Map();
    for (const lane of lanes) {
      const { name } = lane;
      const row = before.get(name) ?? new LaneRow((isOpen) => this.#toggled(name, isOpen));
      this.#rows.set(name, row);
      row.show(lane, this.#isOpen(name) || lane.foundKeys?.length > 0);
    }
    for (const [name, row] of before) if (!this.#rows.has(name)) row.dropPlots();
    setChildren(
      find('#rows'),
      [...this.#rows.values()].map(({ node }) => node),
    );
  }
}
