import type { Evidence, LawSettings } from '../law.ts';
import { comparison, crowding, KNEE, type Slopes, slopes } from './crowding.ts';
import type { Lead } from './search.ts';
import type { Plan } from './step.ts';
import type { Estimate, Reading } from './window.ts';

const BEAT_LATENCIES = 2.5;
const SHORTEST_BEAT_MS = 128;
const TIER = 2;
const BEATS = 8;
const SWING = 0.12;
const SWING_SMALL = 0.5;
const SURPRISE = 1.5;
const SIGMAS = 4;
const Z = 1.3;
const GAIN = 0.4;
const MOMENTUM = 2;
const MEMORY = 0.85;
const ROOM = 0.3;
const LICENCE = 100;

const merge = (a: Estimate, b: Estimate): Estimate => {
  const weight = b.variance / (a.variance / MEMORY + b.variance);
  return { value: weight * a.value + (1 - weight) * b.value, variance: (1 - weight) * b.variance };
};

export function* cruise(
  start: number,
  { min, max, wall }: LawSettings,
  noise: { mean: number; typical: number; n: number },
): Plan<Lead> {
  const clamp = (value: number): number => Math.max(min, Math.min(max, value));
  let limit = clamp(start);
  let reason = 'settled near the knee: more concurrency would add latency, not throughput';
  let evidence: Evidence | undefined;
  let rest = yield { limit: Math.round(limit), reason };
  let usual = rest.typical.value;
  let latencyMs = rest.latencyMs;
  let known: Slopes | undefined;
  let gain = GAIN;
  let lastMove = 0;
  let proven = rest.busy;
  for (;;) {
    const beat =
      SHORTEST_BEAT_MS *
      TIER ** Math.max(0, Math.ceil(Math.log((BEAT_LATENCIES * latencyMs) / SHORTEST_BEAT_MS) / Math.log(TIER)));
    const period = BEATS * beat;
    const pivot = rest.now + 2 * beat + period - ((wall() + 2 * beat) % period);
    for (let first = true; rest.now < pivot - beat; first = false) {
      const before = rest;
      const left = pivot - beat - rest.now;
      rest = yield { limit: Math.round(limit), reason, evidence, until: rest.now + (left < 1.5 * beat ? left : beat) };
      const shift = rest.typical.value - usual;
      const bar = Math.max(Math.log(SURPRISE), SIGMAS * Math.sqrt(Math.max(noise.typical, rest.typical.variance)));
      if (rest.busy && Math.abs(shift) > bar) {
        const from = yield { limit: Math.round(limit), reason, evidence };
        const change = from.typical.value - usual;
        if (Math.abs(change) > bar)
          return {
            from,
            factor: change > 0 ? Math.min(0.5, Math.exp(-change)) : 2,
            reason: change > 0 ? 'latency rose; trying a lower limit' : 'latency fell; trying a higher limit',
          };
        rest = from;
      } else if (!first) {
        const weight = 1 / Math.min(20, ++noise.n);
        noise.mean += weight * ((rest.mean.value - before.mean.value) ** 2 - noise.mean);
        noise.typical += weight * ((rest.typical.value - before.typical.value) ** 2 - noise.typical);
      }
      if (!proven && rest.full) return { from: rest, factor: 2, reason: 'work is waiting; trying a higher limit' };
      latencyMs += (rest.latencyMs - latencyMs) / 4;
    }
    if (!rest.busy || rest.now > pivot) continue;
    proven = true;

    const base = Math.min(limit, rest.full ? Infinity : rest.limit);
    const swing = 1 + SWING + SWING_SMALL / Math.sqrt(base);
    const low = yield { limit: clamp(Math.round(base / swing)), reason: 'probing a lower limit', until: pivot };
    const high = yield {
      limit: rest.full ? clamp(Math.round(base * swing)) : Math.round(limit),
      reason: 'probing a higher limit',
      until: pivot + beat,
    };
    const found = slopes(low, high, noise);
    const centre = rest;
    rest = high;
    if (!found) continue;
    known = known ? { mean: merge(known.mean, found.mean), typical: merge(known.typical, found.typical) } : found;
    const { value, variance } = crowding(known);
    const error = Math.sqrt(variance);
    const gap = KNEE - value;
    if (Math.abs(gap) < Z * error || (gap > 0 && (!centre.full || limit >= max))) continue;
    if (gap > 0 && centre.typical.value > usual + Math.log(LICENCE)) continue;
    evidence = comparison(low, high, value);
    if (value + 2 * error < ROOM)
      return { from: high, factor: 2, reason: 'a probe found room; trying a higher limit', evidence };
    gain = gap * lastMove > 0 ? Math.min(4 * GAIN, gain * MOMENTUM) : GAIN;
    lastMove = Math.max(-0.3, Math.min(0.3, gain * (gap - Math.sign(gap) * error * 0.5)));
    limit = clamp(base * Math.exp(lastMove));
    usual += (centre.typical.value - usual) / 4;
    known = undefined;
    reason =
      gap > 0
        ? 'a probe showed that more concurrency gives more throughput'
        : 'a probe showed that less concurrency loses next to no throughput';
  }
}
