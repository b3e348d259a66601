import pLimit from 'p-limit';
import type { Gate } from './trial.ts';

export function semaphore(concurrency: number): Gate {
  return { run: pLimit(concurrency), limit: () => concurrency };
}
