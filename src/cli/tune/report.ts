import { count, duration, row, wrap } from '../foreground.ts';
import type { Finding, Level } from './search.ts';

const BAR_WIDTH = 15;
const PLOT = { width: 640, height: 300, margin: 50 };

const rate = (perSecond: number): string => count(Number(perSecond.toPrecision(3)));
const greatest = (levels: readonly Level[], key: keyof Level): number =>
  Math.max(...levels.map((level) => level[key] || 0));

export const progressLine = ({ concurrency, perSecond, latencyMs }: Level): string =>
  `${concurrency} at once: ${rate(perSecond)} calls/s, ${duration(latencyMs)} each`;

export function describe({ concurrency, interval, reason, levels }: Finding): string[] {
  const bar = (level: Level, key: keyof Level): string =>
    '█'.repeat(Math.ceil((BAR_WIDTH * level[key]) / greatest(levels, key)) || 0).padEnd(BAR_WIDTH);
  const header = `${row('concurrency', 'calls/s', 'latency', 'failed')}  ${'throughput'.padEnd(BAR_WIDTH)}  latency`;
  const rows = levels.map((level) => {
    const cells = [rate(level.perSecond), duration(level.latencyMs), `${Math.round(100 * level.failedShare)}%`];
    return `${row(count(level.concurrency), ...cells)}  ${bar(level, 'perSecond')}  ${bar(level, 'latencyMs')}`.trimEnd();
  });
  const range = interval?.[0] === interval?.[1] ? 'to the nearest whole number' : `from ${interval?.join(' to ')}`;
  const answer =
    concurrency === null ? '' : `Use a concurrency of ${concurrency}${interval ? ` (95% sure: ${range})` : ''}. `;
  return [...(levels.length > 0 ? ['', header, ...rows, ''] : []), ...wrap(answer + reason)];
}

/** Throughput and latency by concurrency, each on its own scale from 0. */
export function picture({ concurrency, levels }: Finding): string {
  const { width, height, margin } = PLOT;
  const x = (value: number): number =>
    Math.round(margin + ((width - 2 * margin) * value) / greatest(levels, 'concurrency'));
  const text = (left: number, top: number, words: string, fill = 'black'): string =>
    `<text x="${left}" y="${top}" fill="${fill}" text-anchor="middle">${words}</text>`;
  const line = (key: keyof Level, stroke: string): string => {
    const y = (value: number): number =>
      Math.round(height - margin - ((height - 2 * margin) * value) / greatest(levels, key));
    const points = levels.filter((level) => level[key] > 0).map((level) => `${x(level.concurrency)},${y(level[key])}`);
    return `<polyline points="${points.join(' ')}" fill="none" stroke="${stroke}" stroke-width="2"/>`;
  };
  const plot = (): string[] => [
    `<path d="M${margin} ${margin}V${height - margin}H${width - margin}" fill="none" stroke="gray"/>`,
    ...(concurrency === null
      ? []
      : [`<path d="M${x(concurrency)} ${margin}V${height - margin}" stroke="gray" stroke-dasharray="4"/>`]),
    line('perSecond', 'green'),
    line('latencyMs', 'purple'),
    text(width / 4, margin / 2, `throughput, 0 to ${rate(greatest(levels, 'perSecond'))} calls/s`, 'green'),
    text((3 * width) / 4, margin / 2, `latency, 0 to ${duration(greatest(levels, 'latencyMs'))}`, 'purple'),
    ...levels.map((level) => text(x(level.concurrency), height - margin + 16, count(level.concurrency))),
    text(width / 2, height - 10, concurrency === null ? 'concurrency' : `concurrency: use ${concurrency}`),
  ];
  const open = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="11" style="background:white">`;
  return [open, ...(levels.length > 0 ? plot() : []), '</svg>\n'].join('\n');
}
