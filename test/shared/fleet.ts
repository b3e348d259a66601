import { RedisStandIn } from '../../bench/simulator/fleet/stand-in.ts';
import { seededRandom } from '../../src/support/random.ts';
import { createController, createLimiter } from '../../src/index.ts';
import { shareThrough } from '../../src/integrations/redis/index.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

/** The most that any span of `perMs` holds, of `[time, amount]` pairs in order. */
export function fullestWindow(uses, perMs) {
  let [first, sum, most] = [0, 0, 0];
  for (const [at, amount] of uses) {
    sum += amount;
    while (uses[first][0] + perMs <= at) sum -= uses[first++][1];
    most = Math.max(most, sum);
  }
  return most;
}

/** Simulated processes with clocks of their own, a stand-in for Redis, and a downstream that records what it saw. */
export function createFleet(seed = 1) {
  const time = new VirtualClock();
  const random = seededRandom(seed);
  const redis = new RedisStandIn(time, () => 0.5 + 2 * random());
  const seen = { running: 0, peak: 0, starts: [] };

  function join(terms = {}, laneOptions = {}, create = createLimiter) {
    const [offset, skew] = [1e5 * random(), 1e7 * random()];
    /** What falls due while it is frozen. */
    let backlog;
    const whenAwake = (action) => (backlog ? backlog.push(action) : action());
    const clock = {
      now: () => time.now() + offset,
      wall: () => time.wall() + skew,
      after(ms, action, background) {
        let isOn = true;
        const cancel = time.after(ms, () => whenAwake(() => isOn && action()), background);
        return () => {
          isOn = false;
          cancel();
        };
      },
    };
    const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    const warnings = [];
    controller.on('warning', (warning) => warnings.push(warning));
    const shared = shareThrough(redis.connect(whenAwake), terms);
    const member = {
      controller,
      warnings,
      limiter: create({ name: 'api', concurrency: 50, ...laneOptions, controller, shared }),
      running: 0,
      started: 0,
      isFeeding: false,
      /** One call of the downstream. */
      async call(ms = 100, amount = 1) {
        seen.starts.push([time.now(), amount]);
        seen.peak = Math.max(seen.peak, ++seen.running);
        member.started++;
        member.running++;
        await time.sleep(ms * (0.5 + random()));
        seen.running--;
        member.running--;
        await new Promise(whenAwake);
      },
      feed(backlog = 60, submit = () => member.limiter.run(() => member.call())) {
        member.isFeeding = true;
        const loop = async () => {
          while (member.isFeeding) await submit().catch(() => time.sleep(1));
        };
        for (let count = 0; count < backlog; count++) void loop();
        return member;
      },
      freeze() {
        backlog ??= [];
      },
      thaw() {
        const due = backlog ?? [];
        backlog = undefined;
        for (const action of due) action();
      },
    };
    return member;
  }
  return { time, random, redis, seen, join };
}

/** Members that come, go, idle and freeze at random, while Redis is flushed and goes away. */
export async function runChaos({ time, random, redis, join }, terms, laneOptions, onFlush = () => {}) {
  const members = [];
  const pick = () => members[Math.floor(random() * members.length)];
  const feed = (member) =>
    member.feed(1 + Math.floor(20 * random()), () => {
      const [guess, tokens] = [Math.ceil(100 * random()), random()];
      return member.limiter.run(
        async (task) => {
          await member.call(80, Math.floor(tokens * guess));
          task.spent({ tokens: Math.floor(tokens * guess) });
        },
        { cost: { tokens: guess } },
      );
    });
  const add = () => members.push(feed(join(terms(), laneOptions())));
  const away = (state) => {
    redis.state = state;
    time.after(3000 * random(), () => (redis.state = 'up'));
  };
  const steps = [
    add,
    () => (pick().isFeeding = false),
    () => feed(pick()),
    () => {
      const member = pick();
      member.freeze();
      time.after(15_000 * random(), member.thaw);
    },
    () => {
      const member = members.shift();
      member.isFeeding = false;
      void member.limiter.close();
      add();
    },
    () => away('refusing'),
    () => away('silent'),
  ];
  add();
  add();
  add();
  for (let step = 0; step < 24; step++) {
    await time.advance(2000 * random());
    if (step !== 16) steps[Math.floor(random() * steps.length)]();
    else onFlush();
  }
  for (const member of members) member.isFeeding = false;
  return members;
}
