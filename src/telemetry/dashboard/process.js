import { element, find } from './dom.js';
import { count, percent } from './format.js';
import { Plot } from './plot.js';

const RESOURCES = [
  { key: 'cpu', label: 'CPU', tint: 'blue' },
  { key: 'heap', label: 'live heap', tint: 'amber' },
  { key: 'memory', label: 'memory', tint: 'violet' },
];

let plot;

function meter(label, value, fraction) {
  const bar = element('i');
  bar.style.width = percent(Math.min(1, fraction));
  return element('div', 'meter', element('small', '', label), element('b', '', value), element('span', '', bar));
}

export function showProcess({ process, lanes, times, processSeries }) {
  const { used, capacity, pools } = process;
  const read = RESOURCES.filter(({ key }) => typeof process[key] === 'number');
  const enforcing = lanes.some(({ mode }) => mode === 'enforce');
  find('#meters').replaceChildren(
    ...read.slice(0, 2).map(({ key, label }) => meter(label, percent(process[key]), process[key])),
    ...(enforcing ? [meter('slots used', `${count(used)} / ${count(capacity)}`, used / capacity)] : []),
    ...pools.map(({ name, inUse, size, utilisation }) =>
      meter(`${name} in use`, `${count(inUse)} / ${count(size)}`, utilisation),
    ),
  );
  find('#paused').hidden = !process.paused;
  find('#unsampled').hidden = read.length > 0;
  if (read.length > 0) plot ??= new Plot(find('#process-plot'), { format: percent, series: RESOURCES, top: 1 });
  plot?.draw(times, processSeries);
}
