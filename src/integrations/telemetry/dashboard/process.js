import { find, meter, setText } from './dom.js';
import { count, percent } from './format.js';
import { Plot } from './plot.js';

const RESOURCES = [
  { key: 'cpu', label: 'CPU', tint: 'blue' },
  { key: 'heap', label: 'live heap', tint: 'amber' },
  { key: 'memory', label: 'resident memory', tint: 'violet' },
];

let plot;

/** Only enforce lanes hold anything back, and a limiter never stops altogether. */
function describePause({ heap, memory }, enforcing) {
  const [name, part] = (memory ?? 0) > heap ? ['Resident memory', memory] : ['The live heap', heap];
  const effect = enforcing
    ? 'In enforce mode, workers fetch no new work for now, and limiters run one call at a time. Other lanes go on as before.'
    : 'No lane is in enforce mode, so nothing is held back.';
  return `${name} is at ${percent(part)} of its limit. ${effect}`;
}

export function showProcess(state) {
  const { process, lanes, processSeries } = state;
  const { used, capacity, pools } = process;
  const read = RESOURCES.filter(({ key }) => typeof process[key] === 'number');
  const enforcing = lanes.some(({ mode }) => mode === 'enforce');
  find('#meters').replaceChildren(
    ...read.map(({ key, label }) => meter(label, percent(process[key]), process[key])),
    ...(enforcing ? [meter('slots used', `${count(used)} / ${count(capacity)}`, used / capacity)] : []),
    ...pools.map(({ name, inUse, size, utilisation }) =>
      meter(`${name} in use`, `${count(inUse)} / ${count(size)}`, utilisation),
    ),
  );
  setText(find('#paused'), process.paused ? describePause(process, enforcing) : '');
  find('#unsampled').hidden = read.length > 0;
  if (read.length > 0) plot ??= new Plot(find('#process-plot'), { format: percent, series: RESOURCES, top: 1 });
  plot?.draw(state, processSeries);
}
