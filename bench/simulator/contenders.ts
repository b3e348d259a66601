import pLimit from 'p-limit';
import { seededRandom } from '../../src/support/random.ts';
import { createController, createLimiter, type LaneOptions } from '../../src/index.ts';
import { awsAdaptive } from './aws.ts';
import { aimd, gradient2, type Rule, vegas, windowed } from './netflix.ts';
import { semaphore } from './semaphore.ts';
import type { Contender } from './trial.ts';

/** Scenarios have outages, and a trial ends by stopping time with calls still waiting. */
const EXPECTED_WARNINGS = new Set(['FLYBALL_OUTAGE', 'FLYBALL_STALLED']);

/** flyball through its public API, in a process that has CPU and memory to spare. */
export function flyball(law: LaneOptions['law']): Contender {
  return ({ clock, start, max }) => {
    const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    controller.on('warning', ({ code, message }) => EXPECTED_WARNINGS.has(code) || console.warn(message));
    const limiter = createLimiter({ controller, law, mode: 'enforce', concurrency: start, maxConcurrency: max });
    return { run: (task) => limiter.run(task), limit: () => limiter.snapshot().limit };
  };
}

function fixed(concurrency: number): Contender {
  return ({ max }) => semaphore(Math.min(concurrency, max));
}

/** What the user had before: a semaphore that stays at the starting number. */
export const unchanged: Contender = ({ start }) => semaphore(start);

/** A plain queue whose limit follows a rule. Every failure is a drop. */
function ruled(createRule: (random: () => number) => Rule): Contender {
  return ({ clock, start, max }) => {
    const rule = createRule(seededRandom(clock.wall()));
    const gate = pLimit(start);
    let limit = start;
    let running = 0;

    async function measure(task: () => Promise<void>): Promise<void> {
      const [startedAt, inFlight] = [clock.now(), ++running];
      let dropped = true;
      try {
        await task();
        dropped = false;
      } finally {
        running--;
        const endedAt = clock.now();
        limit = Math.min(max, Math.max(1, rule(limit, { endedAt, latencyMs: endedAt - startedAt, inFlight, dropped })));
        if (gate.concurrency !== Math.floor(limit)) gate.concurrency = Math.floor(limit);
      }
    }
    return { run: (task) => gate(measure, task), limit: () => gate.concurrency };
  };
}

const named = new Map<string, Contender>([
  ['knee', flyball('knee')],
  ['gradient2', flyball('gradient2')],
  ['unchanged', unchanged],
  ['aws-adaptive', awsAdaptive],
]);
for (const [name, createRule] of Object.entries({ vegas, gradient2, aimd })) {
  named.set(`netflix-${name}`, ruled(createRule));
  named.set(
    `netflix-${name}-windowed`,
    ruled((random) => windowed(createRule(random))),
  );
}

export const LAWS = [...named.keys()];

/** One of `LAWS`, or `fixed-N`. */
export function contenderNamed(name: string): Contender {
  const concurrency = /^fixed-([1-9]\d*)$/.exec(name)?.[1];
  const contender = concurrency ? fixed(Number(concurrency)) : named.get(name);
  if (!contender) throw new RangeError(`There is no law named "${name}". Use ${LAWS.join(', ')} or fixed-N.`);
  return contender;
}
