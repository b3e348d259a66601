import { adviceFor, wordsFor } from './advice.js';
import { boundOf } from './bounds.js';
import { find, listIn, setText } from './dom.js';
import { count, duration, percent, span } from './format.js';
import { failureRate, HEALTHS } from './health.js';
import { factsOf, keyEntry, noteOn, quotaMeter } from './lane-facts.js';
import { changeOf, decisionEntry } from './news.js';
import { Plot } from './plot.js';

const plotsFor = ({ mode, keys }) => [
  {
    title: 'Concurrency',
    format: count,
    series: [
      { key: 'inFlight', label: 'in flight', tint: 'blue', fill: true },
      // The limit over all keys is seldom near, and would flatten the rest. A click on the legend shows it.
      { key: 'limit', label: 'limit', tint: 'amber', show: !keys },
      ...(mode === 'observe' ? [{ key: 'advised', label: 'advised', tint: 'violet', dash: [6, 4] }] : []),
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
  const { recent, advice } = lane;
  const bound = boundOf(lane) ?? '';
  return {
    name: lane.name,
    mode: advice ? `observe · advises ${count(advice.limit)}` : lane.mode,
    note: noteOn(lane),
    health: HEALTHS[lane.health].label,
    bound: bound && bound !== lane.boundBy ? `${bound}, if enforced` : bound,
    slots: `${count(lane.inFlight)} / ${count(lane.limit)}`,
    waiting: count(lane.waiting),
    span: span(recent.spanMs),
    succeeded: count(recent.succeeded),
    failed: orDash(failureRate(lane), percent),
    median: orDash(recent.medianMs, duration),
    p99: orDash(recent.p99Ms, duration),
    ...wordsFor(lane),
    advice: adviceFor(lane),
    facts: factsOf(lane),
  };
}

function markOf(decision) {
  const { at, from, to, boundBy } = decision;
  const isCut = to < from || boundBy === 'outage';
  return isCut || to > from
    ? [
        {
          at,
          kind: isCut ? 'cut' : 'raise',
          size: Math.abs(to - from),
          words: `${changeOf(decision)}: ${decision.reason}`,
        },
      ]
    : [];
}

/** One lane: a line of figures that opens into words and plots. Only an open row has plots. */
export class LaneRow {
  node = find('#lane').content.firstElementChild.cloneNode(true);
  #fields = new Map([...this.node.querySelectorAll('[data-field]')].map((node) => [node.dataset.field, node]));
  #showQuotas = listIn(this.#part('.quotas'), quotaMeter);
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
    if (this.node.getBoundingClientRect().top > innerHeight / 2 || scrollY > 0) this.node.scrollIntoView();
  }

  show(lane, isToOpen) {
    // A click is reported a moment late, and must not be undone meanwhile.
    if (isToOpen !== this.#wasToOpen) this.node.open = this.#wasToOpen = isToOpen;
    if (lane.mode !== this.#lane?.mode) this.dropPlots();
    this.#lane = lane;
    this.node.dataset.tone = HEALTHS[lane.health].tone;
    const texts = textsOf(lane);
    for (const [field, node] of this.#fields) setText(node, texts[field]);
    this.#showQuotas(lane.quotas);
    this.#showKeys(lane.keys?.troubled ?? []);
  }

  draw(state, { series, decisions }) {
    if (!this.node.open) return;
    if (this.#plots.length === 0) {
      const onMark = (words) => (this.#part('.marked').textContent = words);
      this.#plots = plotsFor(this.#lane).map((options) => new Plot(this.#part('.plots'), { ...options, onMark }));
    }
    const marks = decisions.flatMap(markOf);
    for (const plot of this.#plots) plot.draw(state, series, marks);
    this.#showDecisions(decisions.toReversed());
  }

  dropPlots() {
    for (const plot of this.#plots.splice(0)) plot.remove();
  }

  #part(selector) {
    return this.node.querySelector(selector);
  }
}
