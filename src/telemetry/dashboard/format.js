const precise = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

export const count = (value) => (value >= 10_000 ? compact : value >= 100 ? whole : precise).format(value);

export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

export function duration(ms) {
  if (ms < 1000) return `${precise.format(Number(ms.toFixed(2)))} ms`;
  return ms < 120_000 ? `${precise.format(ms / 1000)} s` : `${precise.format(ms / 60_000)} min`;
}

export const timeOfDay = (epochMs) => new Date(epochMs).toLocaleTimeString('en-GB');

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/** A law's reason may be a bare phrase. */
export const sentence = (words) => words.charAt(0).toUpperCase() + words.slice(1) + (/[.!?]$/.test(words) ? '' : '.');
