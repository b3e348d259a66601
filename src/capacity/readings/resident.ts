import type { Container } from './cgroup.ts';

/** What is known of the memory around this process. */
export interface Machine {
  readonly container: Container;
  readonly machineBytes: number;
  /** Both are undefined where they cannot be read. */
  readonly childrenBytes: number | undefined;
  readonly freeBytes: () => number | undefined;
}

/** Works out the resident memory that counts, and the limit that it counts against. */
export class ResidentMemory {
  #leastOthersBytes = Infinity;

  read(ownBytes: () => number, givenLimitBytes: number, around: Machine): { bytes: number; limitBytes: number } {
    const { container, machineBytes, childrenBytes } = around;
    const readKnown = (): number => ownBytes() + (childrenBytes ?? 0);
    if (givenLimitBytes < Infinity) return { bytes: readKnown(), limitBytes: givenLimitBytes };
    if (container.memoryBytes < machineBytes) {
      return { bytes: container.workingSetBytes() || readKnown(), limitBytes: container.memoryBytes };
    }
    const [known, freeBytes] = [readKnown(), around.freeBytes()];
    if (!freeBytes) return { bytes: known, limitBytes: machineBytes };
    // Where children cannot be told from other programs, all that those have gained may be theirs.
    const othersBytes = machineBytes - freeBytes - known;
    this.#leastOthersBytes = Math.min(this.#leastOthersBytes, othersBytes);
    const bytes = known + (childrenBytes === undefined ? othersBytes - this.#leastOthersBytes : 0);
    // What other programs hold is not this one's to fill.
    return { bytes, limitBytes: Math.min(machineBytes, bytes + freeBytes) };
  }
}
