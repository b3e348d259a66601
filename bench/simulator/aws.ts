// The rate limiter of the AWS SDK's `adaptive` retry mode: its real code, on the simulated clock.
import { DefaultRateLimiter } from '@smithy/core/retry';
import type { Clock } from '../../src/support/clock.ts';
import { semaphore } from './semaphore.ts';
import type { Contender } from './trial.ts';

const THROTTLING_STATUSES = new Set<unknown>([429, 503]);

function rateLimiterOn(clock: Clock): DefaultRateLimiter {
  // Its timer is one for the class, and so is a trial's timeline. Like Node's, it waits a millisecond at least.
  Object.assign(DefaultRateLimiter, {
    setTimeoutFn: (wake: () => void, ms: number) => clock.after(Math.max(1, ms), wake),
  });
  class Simulated extends DefaultRateLimiter {}
  Object.assign(Simulated.prototype, { getCurrentTimeInSeconds: () => clock.wall() / 1000 });
  return new Simulated();
}

/** It limits no concurrency, so it shares the work with a semaphore at the starting number. */
export const awsAdaptive: Contender = ({ clock, start }) => {
  const rate = rateLimiterOn(clock);
  const slots = semaphore(start);
  let lastTurn = Promise.resolve();

  async function send(task: () => Promise<void>): Promise<void> {
    // Callers that wait for a token side by side would start out of turn.
    await (lastTurn = lastTurn.then(() => rate.getSendToken()));
    try {
      await task();
      rate.updateClientSendingRate({});
    } catch (error) {
      const throttled = THROTTLING_STATUSES.has((error as { status?: number }).status);
      rate.updateClientSendingRate({ errorType: throttled ? 'THROTTLING' : 'SERVER_ERROR' });
      throw error;
    }
  }
  return { run: (task) => slots.run(() => send(task)), limit: () => start };
};
