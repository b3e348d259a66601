import { element } from './dom.js';
import { timeOfDay } from './format.js';

const HEIGHT = 128;
/** A young history is not stretched over a shorter axis than this. */
const LEAST_SECONDS = { minutes: 60, hour: 3600 };
/** Ticks fall on times that people would choose. */
const TICK_SECONDS = [30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 21_600, 86_400];
/** The cursor is on a mark within this many pixels. */
const MARK_REACH = 6;
const FONT = '11px Inter, system-ui, sans-serif';

// Read at each drawing, so that plots follow a switch between light and dark.
const colour =
  (name, alpha = '') =>
  () =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;

function seriesOf({ label, tint, fill, dash, show = true }, format) {
  return {
    label,
    stroke: colour(tint),
    width: fill ? 1.25 : 2,
    fill: fill ? colour(tint, '26') : undefined,
    dash,
    show,
    points: { show: false },
    value(chart, hovered, index, at) {
      const value = at === null ? chart.data[index]?.at(-1) : hovered;
      return typeof value === 'number' ? format(value) : '–';
    },
  };
}

const TIME = {
  label: 'at',
  value(chart, hovered, _index, at) {
    const seconds = at === null ? chart.data[0].at(-1) : hovered;
    return typeof seconds === 'number' ? timeOfDay(seconds * 1e3) : '–';
  },
};

function axesOf(format) {
  const shared = { stroke: colour('faint'), font: FONT, ticks: { show: false } };
  return [
    {
      ...shared,
      size: 24,
      space: 56,
      incrs: TICK_SECONDS,
      grid: { show: false },
      values: (_chart, ticks, _axis, _space, step) => ticks.map((s) => timeOfDay(s * 1e3).slice(0, step < 60 ? 8 : 5)),
    },
    {
      ...shared,
      size: 52,
      space: 28,
      grid: { stroke: colour('line'), width: 1 },
      values: (_, ticks) => ticks.map(format),
    },
  ];
}

/**
 * A live plot of some of the server's series. `top` is the least that its axis reaches.
 * `onMark` is given the words of the mark under the cursor.
 */
export class Plot {
  #chart;
  #keys;
  #resizes;
  #view = 'minutes';
  #marks = [];
  #markLayer = element('div', 'marks');

  constructor(parent, { title, format, series, top = 1, onMark }) {
    const frame = element('figure', 'plot', ...(title ? [element('figcaption', '', title)] : []));
    parent.append(frame);
    this.#keys = series.map(({ key }) => key);
    const options = {
      width: frame.clientWidth,
      height: HEIGHT,
      padding: [8, 22, 0, 0],
      cursor: { y: false, drag: { x: false, y: false }, sync: { key: 'time' } },
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - LEAST_SECONDS[this.#view]), last] },
        y: { range: (_, __, most) => [0, Math.max(top, 1.1 * (most ?? 0))] },
      },
      axes: axesOf(format),
      series: [TIME, ...series.map((one) => seriesOf(one, format))],
      hooks: { draw: [() => this.#placeMarks()], setCursor: [() => onMark?.(this.#wordsAtCursor())] },
    };
    this.#chart = new uPlot(options, [[], ...series.map(() => [])], frame);
    this.#chart.over.append(this.#markLayer);
    this.#resizes = new ResizeObserver(() => {
      if (frame.clientWidth > 0) this.#chart.setSize({ width: frame.clientWidth, height: HEIGHT });
    });
    this.#resizes.observe(frame);
  }

  draw({ times, view, startedAt }, columns, marks = []) {
    this.#view = view;
    this.#marks = [
      { at: startedAt, kind: 'start', size: 0, words: 'The process started to keep this history.' },
      ...marks,
    ];
    this.#chart.setData([times, ...this.#keys.map((key) => columns[key])]);
  }

  remove() {
    this.#resizes.disconnect();
    const frame = this.#chart.root.parentElement;
    this.#chart.destroy();
    frame.remove();
  }

  /** A decision may be later than the last sample. */
  #leftOf({ at }) {
    return this.#chart.valToPos(Math.min(at / 1e3, this.#chart.scales.x.max), 'x');
  }

  #placeMarks() {
    const nodes = this.#marks
      .filter((mark) => this.#leftOf(mark) >= -1)
      .map((mark) => {
        const node = element('i', `mark ${mark.kind}`);
        node.style.left = `${this.#leftOf(mark)}px`;
        return node;
      });
    this.#markLayer.replaceChildren(...nodes);
  }

  #wordsAtCursor() {
    const { left } = this.#chart.cursor;
    const distance = (mark) => Math.abs(this.#leftOf(mark) - left);
    const near = left < 0 ? [] : this.#marks.filter((mark) => distance(mark) <= MARK_REACH);
    // In the hour's view a whole minute is within reach, and its greatest change explains the line.
    const [chosen] = near.sort((one, other) => other.size - one.size);
    return chosen ? `${timeOfDay(chosen.at)} ${chosen.words}` : '';
  }
}
