import { existsSync, readdirSync } from 'node:fs';
import { fieldOf, readKernelFile } from './kernel-file.ts';

/** What all descendants of a process use. */
export interface TreeUsage {
  readonly residentBytes: number;
  /** All that their resident memory has ever risen by. */
  readonly takenBytes: number;
  /** Their total so far, those that have ended included. It never falls. */
  readonly cpuMs: number;
}

/** Linux reports CPU time in hundredths of a second, whatever its own tick. */
const TICK_MS = 10;

/** Finds a process's descendants in /proc. Where there is no /proc, it finds none. */
export class ProcessTree {
  readonly isReadable: boolean;
  readonly #pid: string;
  readonly #proc: string;
  /** The parent of each live process on the machine, so that a stranger is read only once. */
  #parents = new Map<string, string>();
  #resident = new Map<string, number>();
  #takenBytes = 0;
  #lastTicks: number | undefined = undefined;
  #cpuMs = 0;

  /** `proc` is for fixtures. */
  constructor(pid: number, proc = '/proc') {
    this.#pid = String(pid);
    this.#proc = proc;
    this.isReadable = existsSync(`${proc}/${pid}/stat`);
  }

  read(): TreeUsage {
    if (!this.isReadable) return { residentBytes: 0, takenBytes: 0, cpuMs: 0 };
    const before = this.#resident;
    this.#resident = new Map();
    let [residentBytes, ticks] = [0, this.#stat(this.#pid).reapedTicks];
    for (const pid of this.#descendants()) {
      const { ownTicks, reapedTicks } = this.#stat(pid);
      ticks += ownTicks + reapedTicks;
      const bytes = 1024 * fieldOf(readKernelFile(`${this.#proc}/${pid}/status`), 'VmRSS:');
      this.#resident.set(pid, bytes);
      residentBytes += bytes;
      this.#takenBytes += Math.max(0, bytes - (before.get(pid) ?? 0));
    }
    // An orphan takes its time out of the sum.
    this.#cpuMs += TICK_MS * Math.max(0, ticks - (this.#lastTicks ?? ticks));
    this.#lastTicks = ticks;
    return { residentBytes, takenBytes: this.#takenBytes, cpuMs: this.#cpuMs };
  }

  /** Not every kernel has /proc/PID/task/TID/children, so parents are matched instead. */
  #descendants(): Set<string> {
    const pids = readdirSync(this.#proc).filter((name) => /^\d+$/.test(name));
    this.#parents = new Map(pids.map((pid) => [pid, this.#parents.get(pid) ?? this.#stat(pid).parent]));
    const family = new Set([this.#pid]);
    for (let size = 0; size < family.size; ) {
      size = family.size;
      for (const [pid, parent] of this.#parents) if (family.has(parent)) family.add(pid);
    }
    family.delete(this.#pid);
    return family;
  }

  #stat(pid: string): { parent: string; ownTicks: number; reapedTicks: number } {
    const text = readKernelFile(`${this.#proc}/${pid}/stat`);
    // The program's name, in brackets, may itself hold brackets and spaces.
    const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
    const [user = 0, system = 0, reapedUser = 0, reapedSystem = 0] = fields.slice(11, 15).map(Number);
    return { parent: fields[1] ?? '', ownTicks: user + system, reapedTicks: reapedUser + reapedSystem };
  }
}
