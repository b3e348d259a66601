import { seededRandom } from '../../src/support/random.ts';
import { createWorld, feed } from '../support/world.ts';

/** Latency of a service with so many servers, at `load` calls in progress. */
export const servers = (count, ms) => (load) => ms * Math.max(1, load / count);

/** A token bucket that holds one second of calls; the function says whether a call is accepted. */
export function quota(perSecond) {
  let [tokens, filledAt] = [perSecond, 0];
  return (now) => {
    tokens = Math.min(perSecond, tokens + ((now - filledAt) * perSecond) / 1000);
    filledAt = now;
    return tokens >= 1 && tokens-- > 0;
  };
}

/**
 * An `enforce` limiter in virtual time, and a service whose `latency(load, random)` and `error(load, now, random)` a
 * test may replace as it goes. Errors come after 10 ms, and latency varies by a fifth unless `jitter` is 0.
 */
export function createRig({ latency, error = () => undefined, jitter = 0.2, timeoutMs = Infinity, ...options }) {
  const world = createWorld();
  const { clock } = world;
  const random = seededRandom(7);
  const limiter = world.limiter({ mode: 'enforce', ...options });
  const rig = { ...world, limiter, latency, error, load: 0 };
  let tally = { ok: 0, failed: 0, totalMs: 0, waitedMs: 0 };

  rig.call = async () => {
    const refusal = rig.error(rig.load + 1, clock.now(), random);
    if (refusal) {
      await clock.sleep(10);
      tally.failed++;
      throw refusal;
    }
    const ms = rig.latency(++rig.load, random) * (1 + jitter * (2 * random() - 1));
    await clock.sleep(Math.min(ms, timeoutMs));
    rig.load--;
    if (ms > timeoutMs) {
      tally.failed++;
      throw Object.assign(new Error('timed out'), { name: 'TimeoutError' });
    }
    tally.ok++;
    tally.totalMs += ms;
  };

  rig.backlog = () => feed(limiter, 1100, rig.call);

  /** Poisson arrivals, until the returned function is called. */
  rig.arrivals = (perSecond) => {
    let cancel;
    const arrive = () => {
      const arrivedAt = clock.now();
      const task = () => {
        tally.waitedMs += clock.now() - arrivedAt;
        return rig.call();
      };
      limiter.run(task).catch(() => {});
      cancel = clock.after((-1000 / perSecond) * Math.log(random()), arrive);
    };
    arrive();
    return () => cancel();
  };

  /** Lets time pass, and sums up that time. */
  rig.run = async (seconds) => {
    tally = { ok: 0, failed: 0, totalMs: 0, waitedMs: 0 };
    const [first, told] = [limiter.snapshot().limit, world.decisions.length];
    await clock.advance(1000 * seconds);
    const decisions = world.decisions.slice(told);
    const limits = [first, ...decisions.map(({ to }) => to)];
    const { ok, failed, totalMs, waitedMs } = tally;
    return {
      ...limiter.snapshot(),
      decisions,
      bounds: new Set(decisions.map(({ boundBy }) => boundBy)),
      lowest: Math.min(...limits),
      highest: Math.max(...limits),
      perSecond: ok / seconds,
      failed,
      failedShare: failed / (ok + failed),
      meanMs: totalMs / ok,
      meanWaitMs: waitedMs / (ok + failed),
    };
  };
  return rig;
}

export function createBacklog(options) {
  const rig = createRig(options);
  rig.flow = rig.backlog();
  return rig;
}
