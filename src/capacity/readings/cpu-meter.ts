/** Totals since the process began, in ms. */
export interface CpuTimes {
  readonly now: number;
  readonly loopActiveMs: number;
  readonly cpuMs: number;
}

/** Readings are smoothed over about this long, so that one busy moment moves nothing. */
const SMOOTHING_MS = 1000;

/** Event-loop utilisation misses other threads, and CPU time misses a blocked loop, so both are kept. */
export class CpuMeter {
  loop = 0;
  process = 0;
  #last: CpuTimes | undefined = undefined;

  update(times: CpuTimes, cores: number): void {
    const last = (this.#last ??= times);
    const elapsedMs = times.now - last.now;
    if (elapsedMs <= 0) return;
    this.#last = times;
    const weight = 1 - Math.exp(-elapsedMs / SMOOTHING_MS);
    this.loop += ((times.loopActiveMs - last.loopActiveMs) / elapsedMs - this.loop) * weight;
    // Not clipped before smoothing: under a quota, a process runs at full speed and is then stopped.
    this.process += ((times.cpuMs - last.cpuMs) / elapsedMs / cores - this.process) * weight;
  }
}
