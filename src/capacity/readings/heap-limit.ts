const MB = 2 ** 20;

function flagValue(flags: string, name: string): number | undefined {
  const pattern = new RegExp(`--${name.replaceAll('-', '[-_]')}[= ]"?([\\d.]+)(?![\\d.%])`, 'g');
  return Number([...flags.matchAll(pattern)].at(-1)?.[1]) || undefined;
}

export interface HeapFacts {
  readonly heapSizeLimit: number;
  /** NODE_OPTIONS, then the command line: the last flag wins. */
  readonly flags: string;
  /** A worker thread's own limit. */
  readonly workerOldMb: number | undefined;
  readonly v8Major: number;
  /** The container's limit or the machine's memory, as Node sees it. */
  readonly availableBytes: number;
}

/** Where Node dies: `heap_size_limit` less the young generation, which is three semi-spaces. */
export function oldSpaceLimit({ heapSizeLimit, flags, workerOldMb, v8Major, availableBytes }: HeapFacts): number {
  // It overrides --max-old-space-size, in whichever order they come.
  const percentage = flagValue(flags, 'max-old-space-size-percentage');
  if (percentage) return Math.min(heapSizeLimit, Math.floor((availableBytes * percentage) / 100 / MB) * MB);
  const givenMb = flagValue(flags, 'max-old-space-size') ?? workerOldMb;
  if (givenMb) return Math.min(heapSizeLimit, givenMb * MB);
  const semiMb = flagValue(flags, 'max-semi-space-size');
  if (semiMb) return heapSizeLimit - 3 * semiMb * MB;
  // V8 scales an unflagged young generation with the old one, up to a cap. Overrating it errs on the safe side.
  const youngCap = 3 * (v8Major >= 13 ? 64 : 16) * MB;
  return heapSizeLimit - Math.min(youngCap, heapSizeLimit / 8);
}
