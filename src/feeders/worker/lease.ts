import { LONGEST_TIMER_MS } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { duration } from '../../support/option-checks.ts';
import { Timer } from '../../support/timer.ts';
import type { SafeSource } from './safe-source.ts';

const DEFAULT_RENEW_MS = 10_000;
/** A failed renewal is tried again after this part of the interval, so that several tries fit before the lease ends. */
const RETRY_PART = 0.25;

/** Renews a job's lease until the returned timer is cleared, or until the source says that it is lost. */
export function keepLease<Job, Value>(
  queue: SafeSource<Job, Value>,
  job: Job,
  onLost: (error: unknown) => void,
): Timer | undefined {
  const { source, lane } = queue;
  if (source.renew === undefined) return undefined;
  const { renewEveryMs = DEFAULT_RENEW_MS } = source;
  const everyMs =
    typeof renewEveryMs === 'number' ? renewEveryMs : queue.ask('renewEveryMs', () => renewEveryMs.call(source, job));
  if (everyMs === undefined || !duration.accepts(everyMs)) return undefined;

  const renew = async (): Promise<void> => {
    const sentAt = lane.clock.now();
    const timeoutMs = Math.min(everyMs, queue.settings.requestTimeoutMs);
    let waitMs = everyMs;
    // It stays set while the request is under way, so that a `clear` shows.
    timer.set(LONGEST_TIMER_MS);
    try {
      await queue.request(() => source.renew?.(job), timeoutMs);
    } catch (error) {
      if (!timer.isSet) return;
      if (queue.isFinal(error)) return onLost(error);
      lane.warn('FLYBALL_RENEW_FAILED', `A lease of "${lane.name}" could not be renewed yet: ${messageOf(error)}`);
      waitMs *= RETRY_PART;
    }
    if (timer.isSet) timer.set(Math.max(0, sentAt + waitMs - lane.clock.now()));
  };
  const timer = new Timer(lane.clock, () => void renew(), true);
  timer.set(everyMs);
  return timer;
}
