import { element } from './dom.js';
import { timeOfDay } from './format.js';

const HEIGHT = 128;
/** A young history starts at the left of an axis this long, instead of being stretched over it. */
const LEAST_SECONDS = 30;
const FONT = '11px Inter, system-ui, sans-serif';

// Read at each drawing, so that plots follow a switch between light and dark.
const colour =
  (name, alpha = '') =>
  () =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;

function seriesOf({ label, tint, fill, dash }, format) {
  return {
    label,
    stroke: colour(tint),
    width: fill ? 1.25 : 2,
    fill: fill ? colour(tint, '26') : undefined,
    dash,
    // Slow work finishes less than once a sample, and a lone point draws no line.
    spanGaps: true,
    points: { show: false },
    value(chart, hovered, index, at) {
      const value = at === null ? chart.data[index]?.at(-1) : hovered;
      return typeof value === 'number' ? format(value) : '–';
    },
  };
}

function axesOf(format) {
  const shared = { stroke: colour('faint'), font: FONT, ticks: { show: false } };
  return [
    {
      ...shared,
      size: 24,
      space: 80,
      grid: { show: false },
      values: (_, ticks) => ticks.map((s) => timeOfDay(s * 1e3)),
    },
    {
      ...shared,
      size: 48,
      space: 28,
      grid: { stroke: colour('line'), width: 1 },
      values: (_, ticks) => ticks.map(format),
    },
  ];
}

/** A live plot of some of the server's series. `top` is the least that its axis reaches. */
export class Plot {
  #chart;
  #keys;
  #resizes;

  constructor(parent, { title, format, series, top = 1 }) {
    const frame = element('figure', 'plot', ...(title ? [element('figcaption', '', title)] : []));
    parent.append(frame);
    this.#keys = series.map(({ key }) => key);
    const options = {
      width: frame.clientWidth,
      height: HEIGHT,
      padding: [8, 22, 0, 0],
      cursor: { y: false, drag: { x: false, y: false }, sync: { key: 'time' } },
      scales: {
        x: { range: (_, first, last) => [first, Math.max(last, first + LEAST_SECONDS)] },
        y: { range: (_, __, most) => [0, Math.max(top, 1.1 * (most ?? 0))] },
      },
      axes: axesOf(format),
      series: [{}, ...series.map((one) => seriesOf(one, format))],
    };
    this.#chart = new uPlot(options, [[], ...series.map(() => [])], frame);
    this.#resizes = new ResizeObserver(() => {
      if (frame.clientWidth > 0) this.#chart.setSize({ width: frame.clientWidth, height: HEIGHT });
    });
    this.#resizes.observe(frame);
  }

  draw(times, columns) {
    this.#chart.setData([times, ...this.#keys.map((key) => columns[key])]);
  }

  remove() {
    this.#resizes.disconnect();
    const frame = this.#chart.root.parentElement;
    this.#chart.destroy();
    frame.remove();
  }
}
