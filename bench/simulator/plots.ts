// Draws docs/plots/: the limit, summed over the instances, against the true capacity.
import { mkdirSync, writeFileSync } from 'node:fs';
import { drawChart, type Line } from './chart.ts';
import { contenderNamed } from './contenders.ts';
import { type Phase, phasesOf, scenarios } from './scenarios.ts';
import { trial } from './trial.ts';

const FOLDER = new URL('../../docs/plots/', import.meta.url);

const TITLES = {
  'capacity-drop': 'capacity falls from 80 to 10, and recovers',
  'born-flooded': 'a start at 500 against a capacity of 12',
  'hour-of-backlog': 'nothing changes for an hour',
  'latency-shift': 'calls become five times slower for a while, at the same capacity',
  'fast-rejects': 'calls beyond 45 fail at once',
  latecomers: 'one, two, then five instances share a capacity of 90',
};

const STYLES = [
  { law: 'netflix-gradient2-windowed', label: 'Netflix Gradient2, windowed', colour: '#e69f00', width: 1.2 },
  { law: 'netflix-vegas-windowed', label: 'Netflix Vegas, windowed', colour: '#cc79a7', width: 1.2 },
  { law: 'knee', label: 'flyball (knee)', colour: '#0060b0', width: 1.6 },
];

function capacityEachSecond({ seconds, servers, rejectAbove = Infinity }: Phase): number[] {
  return Array.from({ length: seconds }, () => Math.min(servers, rejectAbove));
}

export async function writePlots(seed: number): Promise<void> {
  mkdirSync(FOLDER, { recursive: true });
  for (const [name, title] of Object.entries(TITLES)) {
    const scenario = scenarios[name]!;
    const capacity = phasesOf(scenario).flatMap(capacityEachSecond);
    const lines: Line[] = [{ label: 'true capacity', colour: '#c4c4c4', width: 6, values: capacity }];
    for (const { law, ...style } of STYLES) {
      const values: number[] = [];
      await trial(contenderNamed(law), scenario, seed, (_, limits) => values.push(limits.reduce((a, b) => a + b)));
      lines.push({ ...style, values });
    }
    writeFileSync(new URL(`${name}.svg`, FOLDER), drawChart(`${name}: ${title}`, capacity.length, lines));
    console.log(`Wrote docs/plots/${name}.svg`);
  }
}
