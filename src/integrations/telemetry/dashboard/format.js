const precise = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

export const count = (value) => (value >= 10_000 ? compact : value >= 100 ? whole : precise).format(value);

/** A part that is small is not shown as none. */
export const percent = (fraction) => (fraction > 0 && fraction < 0.005 ? '<1%' : `${Math.round(100 * fraction)}%`);

export function duration(ms) {
  if (ms < 1000) return `${precise.format(Number(ms.toFixed(2)))} ms`;
  if (ms < 120_000) return `${precise.format(ms / 1000)} s`;
  return ms < 7_200_000 ? `${precise.format(ms / 60_000)} min` : `${precise.format(ms / 3_600_000)} h`;
}

/** A span that figures are taken over. Samples come a little late, so it is rounded. */
export const span = (ms) =>
  ms < 120_000 ? `${Math.max(1, Math.round(ms / 1000))} s` : `${Math.round(ms / 60_000)} min`;

export const timeOfDay = (epochMs) => new Date(epochMs).toLocaleTimeString('en-GB');

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/** A law's reason may be a bare phrase. */
export const sentence = (words) => words.charAt(0).toUpperCase() + words.slice(1) + (/[.!?]$/.test(words) ? '' : '.');
