import { createController, createLimiter } from '../../../src/index.ts';
import { shareThrough } from '../../../src/integrations/redis/index.ts';
import { createRandom } from '../random.ts';
import type { Contender } from '../trial.ts';
import { RedisStandIn } from './stand-in.ts';

/** A scenario may have an outage, and a trial ends by stopping time with calls still waiting. */
const EXPECTED = ['FLYBALL_OUTAGE', 'FLYBALL_STALLED'];

/** For one trial: instances that share a limit through a Redis whose round trips take about `roundTripMs`. */
export function sharing(roundTripMs: number, seed: number): Contender {
  const random = createRandom(seed);
  let redis: RedisStandIn | undefined;
  return ({ clock, start, max }) => {
    // Redis's clock agrees with no instance's.
    redis ??= new RedisStandIn(
      { wall: () => 1.7e12 + clock.now(), after: (ms, action) => clock.after(ms, action) },
      () => (roundTripMs / 2) * random.spread(0.5),
    );
    const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    controller.on('warning', ({ code, message }) => EXPECTED.includes(code) || console.warn(message));
    const shared = shareThrough(redis.connect());
    const options = { name: 'fleet', mode: 'enforce', concurrency: start, maxConcurrency: max } as const;
    const limiter = createLimiter({ ...options, controller, shared });
    return { run: (task) => limiter.run(task), limit: () => limiter.snapshot().shared?.share ?? 0 };
  };
}
