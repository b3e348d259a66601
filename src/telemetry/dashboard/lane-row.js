import { actionFor, adviceFor, BOUNDS, boundOf, UNREACHABLE } from './bounds.js';
import { find, setText } from './dom.js';
import { count, duration, sentence } from './format.js';
import { Plot } from './plot.js';

const plotsFor = (mode) => [
  {
    title: 'Concurrency',
    format: count,
    series: [
      { key: 'inFlight', label: 'in flight', tint: 'blue', fill: true },
      { key: 'limit', label: 'limit', tint: 'amber' },
      ...(mode === 'observe' ? [{ key: 'advised', label: 'advised', tint: 'violet', dash: [6, 4] }] : []),
    ],
  },
  {
    title: 'Throughput per second',
    format: count,
    series: [
      { key: 'succeeded', label: 'succeeded', tint: 'green', fill: true },
      { key: 'failed', label: 'failed', tint: 'red', fill: true },
    ],
  },
  { title: 'Latency', format: duration, series: [{ key: 'serviceMs', label: 'mean', tint: 'violet', fill: true }] },
];

const listed = (counts) =>
  Object.entries(counts)
    .filter(([, number]) => number > 0)
    .map(([name, number]) => `${count(number)} ${name}`)
    .join(', ');

function factsOf({ outcomes, polls, residenceMs, oldestSlotAgeMs, pool }) {
  const facts = {
    Outcomes: listed(outcomes),
    'Submitted to finished': residenceMs > 0 && duration(residenceMs),
    'Oldest running task': oldestSlotAgeMs > 0 && duration(oldestSlotAgeMs),
    Polls: listed(polls ?? {}),
    Pool: pool?.name,
  };
  return Object.entries(facts)
    .flatMap(([name, value]) => (value ? [`${name}: ${value}`] : []))
    .join(' · ');
}

/** One lane: a line of figures that opens into words and plots. Only an open row has plots. */
export class LaneRow {
  node = find('#lane').content.firstElementChild.cloneNode(true);
  #fields = new Map([...this.node.querySelectorAll('[data-field]')].map((node) => [node.dataset.field, node]));
  #plots = [];
  #mode;

  constructor(onOpen) {
    this.node.addEventListener('toggle', () => (this.node.open ? onOpen() : this.dropPlots()));
  }

  show(lane) {
    if (lane.mode !== this.#mode) this.dropPlots();
    this.#mode = lane.mode;
    const bound = boundOf(lane);
    const { tone, headline } = lane.pollsFailing ? UNREACHABLE : BOUNDS[bound];
    this.node.dataset.tone = tone;
    const texts = {
      name: lane.name,
      mode: lane.advice ? `observe · advises ${count(lane.advice.limit)}` : lane.mode,
      bound: lane.pollsFailing ? 'polls fail' : bound,
      slots: `${count(lane.inFlight)} / ${count(lane.limit)}`,
      waiting: count(lane.waiting),
      perSecond: count(lane.perSecond),
      latency: lane.serviceMs > 0 ? duration(lane.serviceMs) : '–',
      advice: adviceFor(lane),
      // Under observe the downstream sets nothing yet: the law has only said what it would try.
      headline: lane.advice && tone === 'tuned' ? 'Why:' : headline,
      reason: lane.pollsFailing ? '' : sentence((lane.advice ?? lane).reason),
      action: actionFor(lane),
      facts: factsOf(lane),
    };
    for (const [field, node] of this.#fields) setText(node, texts[field]);
  }

  draw(times, columns) {
    if (!this.node.open || !this.node.isConnected) return;
    if (this.#plots.length === 0) {
      this.#plots = plotsFor(this.#mode).map((options) => new Plot(this.node.querySelector('.plots'), options));
    }
    for (const plot of this.#plots) plot.draw(times, columns);
  }

  dropPlots() {
    for (const plot of this.#plots.splice(0)) plot.remove();
  }
}
