import { messageOf } from '../../support/errors.ts';
import { duration } from '../../support/option-checks.ts';
import type { Link } from './link.ts';

const DEFAULT_RENEW_MS = 10_000;
/** A failed renewal is tried again after this part of the interval, so that several tries fit before the lease ends. */
const RETRY_PART = 0.25;

/** Renews a job's lease until the returned function is called, or until the source says that it is lost. */
export function keepLease<Job, Value>(
  link: Link<Job, Value>,
  job: Job,
  onLost: (error: unknown) => void,
): (() => void) | undefined {
  const { source, lane } = link;
  if (source.renew === undefined) return undefined;
  const { renewEveryMs = DEFAULT_RENEW_MS } = source;
  const everyMs =
    typeof renewEveryMs === 'number' ? renewEveryMs : link.ask('renewEveryMs', () => renewEveryMs.call(source, job));
  if (everyMs === undefined || !duration.accepts(everyMs)) return undefined;

  let kept = true;
  const schedule = (ms: number): (() => void) => lane.clock.after(Math.max(0, ms), () => void renew(), true);
  const renew = async (): Promise<void> => {
    const sentAt = lane.clock.now();
    let waitMs = everyMs;
    try {
      await link.request(() => source.renew?.(job), Math.min(everyMs, link.settings.requestTimeoutMs));
    } catch (error) {
      if (!kept) return;
      if (link.isFinal(error)) return onLost(error);
      link.warn('FLYBALL_RENEW_FAILED', `A lease of "${lane.name}" could not be renewed yet: ${messageOf(error)}`);
      waitMs *= RETRY_PART;
    }
    if (kept) cancel = schedule(sentAt + waitMs - lane.clock.now());
  };
  let cancel = schedule(everyMs);
  return () => {
    kept = false;
    cancel();
  };
}
