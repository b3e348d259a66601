import { adviceFor, wordsFor } from './advice.js';
import { boundOf, labelOf } from './bounds.js';
import { find, listIn, setText } from './dom.js';
import { count, duration, percent, span, timeOfDay } from './format.js';
import { failureRate, HEALTHS } from './health.js';
import { factsOf, keyEntry, noteOn, quotaMeter, readingMeter } from './lane-facts.js';
import { changeOf, decisionEntry, sizeOf, slightBelow } from './news.js';
import { Plot } from './plot.js';

const plotsFor = ({ mode, keys }) => [
  {
    title: 'Concurrency',
    format: count,
    series: [
      { key: 'inFlight', label: 'in flight', tint: 'blue', fill: true },
      // The limit over all keys is seldom near, and would flatten the rest. A click on the legend shows it.
      { key: 'limit', label: 'limit', tint: 'amber', show: !keys },
      ...(mode === 'observe' ? [{ key: 'advised', label: 'advised', tint: 'violet', dash: [6, 4], show: !keys }] : []),
    ],
  },
  {
    title: 'Calls per second',
    format: count,
    series: [
      { key: 'succeeded', label: 'succeeded', tint: 'green', fill: true },
      { key: 'failed', label: 'failed', tint: 'red', fill: true },
      { key: 'shed', label: 'shed', tint: 'amber' },
    ],
  },
  {
    title: 'Latency',
    format: duration,
    series: [
      { key: 'medianMs', label: 'median', tint: 'violet', fill: true },
      { key: 'p99Ms', label: 'p99', tint: 'blue' },
    ],
  },
];

const orDash = (value, format) => (value === undefined ? '–' : format(value));

function textsOf(lane) {
  const { recent, advice, comparison } = lane;
  const { boundBy } = advice ?? lane;
  const bound = boundOf(lane) ? labelOf(boundBy) : '';
  return {
    name: lane.name,
    mode: advice
      ? `observe · advises ${count(advice.limit)}${advice.key === undefined ? '' : ' for one key'}`
      : lane.mode,
    note: noteOn(lane),
    health: HEALTHS[lane.health].label,
    bound: bound && boundBy !== lane.boundBy ? `${bound}, if enforced` : bound,
    slots: `${count(lane.inFlight)} / ${count(lane.limit)}`,
    waiting: count(lane.waiting),
    span: span(recent.spanMs),
    succeeded: count(recent.succeeded),
    failed: orDash(failureRate(lane), percent),
    median: orDash(recent.medianMs, duration),
    p99: orDash(recent.p99Ms, duration),
    ...wordsFor(lane),
    advice: adviceFor(lane),
    comparison: comparison ? `Compared at ${timeOfDay(comparison.at)}. ${comparison.reason}` : '',
    facts: factsOf(lane),
  };
}

function marksOf(decisions) {
  const least = slightBelow(decisions);
  return decisions.flatMap((decision) => {
    const { at, from, to, boundBy, mode, reason } = decision;
    const size = sizeOf(decision);
    const kind = mode ? 'switch' : to < from || boundBy === 'outage' ? 'cut' : 'raise';
    const words = `${changeOf(decision)}: ${reason}`;
    return size > 0 ? { at, kind: size < least ? `${kind} slight` : kind, size, words } : [];
  });
}

/** One lane: a line of figures that opens into words and plots. Only an open row has plots. */
export class LaneRow {
  node = find('#lane').content.firstElementChild.cloneNode(true);
  #fields = new Map([...this.node.querySelectorAll('[data-field]')].map((node) => [node.dataset.field, node]));
  #showQuotas = listIn(this.#part('.quotas'), (item) => ('max' in item ? readingMeter : quotaMeter)(item));
  #showKeys = listIn(this.#part('.keys ol'), keyEntry);
  #showDecisions = listIn(this.#part('.decisions ol'), (decision) => decisionEntry(decision, []));
  #plots = [];
  #lane;
  #wasToOpen = false;

  constructor(onToggle) {
    this.node.addEventListener('toggle', () => {
      if (!this.node.open) this.dropPlots();
      onToggle(this.node.open);
    });
  }

  get hasFocus() {
    return this.node.contains(document.activeElement);
  }

  focus() {
    this.#part('summary').focus();
  }

  reveal() {
    this.#part('summary').focus({ preventScroll: true });
    const isInView = scrollY === 0 && this.node.getBoundingClientRect().top < innerHeight / 2;
    if (!isInView) this.node.scrollIntoView();
  }

  show(lane, isToOpen) {
    // A click is reported a moment late, and must not be undone meanwhile.
    if (isToOpen !== this.#wasToOpen) this.node.open = this.#wasToOpen = isToOpen;
    if (lane.mode !== this.#lane?.mode) this.dropPlots();
    this.#lane = lane;
    this.node.dataset.tone = HEALTHS[lane.health].tone;
    const texts = textsOf(lane);
    for (const [field, node] of this.#fields) setText(node, texts[field]);
    this.#showQuotas([...lane.quotas, ...(lane.keepUnder ?? [])]);
    const isFound = lane.foundKeys?.length > 0;
    setText(this.#part('.keys h3'), isFound ? 'Keys that match' : 'Keys that are unwell, or have calls waiting');
    this.#showKeys(isFound ? lane.foundKeys : (lane.keys?.troubled ?? []));
  }

  draw(state, { series, decisions }) {
    if (!this.node.open) return;
    if (this.#plots.length === 0) {
      const onMark = (words) => (this.#part('.marked').textContent = words);
      this.#plots = plotsFor(this.#lane).map((options) => new Plot(this.#part('.plots'), { ...options, onMark }));
    }
    const marks = marksOf(decisions);
    for (const plot of this.#plots) plot.draw(state, series, marks);
    const least = slightBelow(decisions);
    const latestFirst = decisions.map((one) => ({ ...one, isSlight: sizeOf(one) < least })).reverse();
    this.#showDecisions(latestFirst.sort((one, other) => one.isSlight - other.isSlight));
  }

  dropPlots() {
    for (const plot of this.#plots.splice(0)) plot.remove();
  }

  #part(selector) {
    return this.node.querySelector(selector);
  }
}
