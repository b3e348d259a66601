import type { Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import { SHORTEST_MS } from './tally.ts';

/** How latency follows the number in flight where that varies by itself, as among a lane's first calls. */
export class Slope {
  calls = 0;
  /** Sums: `x` is the logarithm of load, and `y` that of latency. */
  #x = 0;
  #xx = 0;
  #y = 0;
  #yy = 0;
  #xy = 0;

  add({ latencyMs, inFlight, inFlightAtStart = inFlight, size }: Sample): void {
    const [x, y] = [Math.log(Math.max(1, inFlightAtStart)), Math.log(Math.max(SHORTEST_MS, latencyMs) / (size || 1))];
    this.calls++;
    this.#x += x;
    this.#xx += x * x;
    this.#y += y;
    this.#yy += y * y;
    this.#xy += x * y;
  }

  /** The least crowding that these calls show, or nothing if they are too few, or their loads too alike. */
  get leastCrowding(): number | undefined {
    const { calls } = this;
    const variation = this.#xx - this.#x ** 2 / calls;
    if (calls < TUNING.fewestCalls || variation < 1) return undefined;
    const slope = (this.#xy - (this.#x * this.#y) / calls) / variation;
    const unexplained = Math.max(0, this.#yy - this.#y ** 2 / calls - slope ** 2 * variation);
    return slope - TUNING.upErrors * Math.sqrt(unexplained / (calls - 2) / variation);
  }
}
