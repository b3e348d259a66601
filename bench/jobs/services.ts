// Kinds of service. Each has room for about `width` calls at once, and a call takes about `ms` when it has room.
import type { Random } from '../simulator/random.ts';
import type { Timeline } from '../simulator/timeline.ts';
import { Seats, timeSliced } from './stations.ts';

export interface Setting {
  readonly timeline: Timeline;
  readonly random: Random;
  readonly width: number;
  readonly ms: number;
  /** About how long the job takes at the best limit. */
  readonly jobMs: number;
}

export type Call = (workMs: number, done: (error?: Error) => void) => void;
export type Service = (setting: Setting) => Call;

const failure = (status: number): Error => Object.assign(new Error('call failed'), { status });

export const SERVICES: Readonly<Record<string, Service>> = {
  /** Workers with one queue. */
  workers({ timeline, width }) {
    const seats = new Seats(width);
    return (workMs, done) => seats.use(timeline, workMs, done);
  },

  /** The same across a network, which takes three quarters of a call's time. */
  remote({ timeline, width }) {
    const seats = new Seats(Math.ceil(width / 4));
    return (workMs, done) => timeline.after(0.75 * workMs, () => seats.use(timeline, workMs / 4, done));
  },

  /** Threads that share the cores. */
  threads({ timeline, width, ms }) {
    const cores = new Seats(width);
    return (workMs, done) => timeSliced(timeline, cores, ms / 2, workMs, done);
  },

  /** Workers that are added in four steps as the job goes on. */
  growing({ timeline, width, jobMs }) {
    const seats = new Seats(Math.ceil(width / 2));
    for (const step of [1, 2, 3, 4])
      timeline.after((step * jobMs) / 8, () => seats.resize(Math.ceil(width * (0.5 + step / 8))));
    return (workMs, done) => seats.use(timeline, workMs, done);
  },

  /** Optimistic writes to random rows. A call fails at its end if another has written its row meanwhile. */
  optimistic({ timeline, random, width }) {
    const versions = new Uint32Array(2 * width);
    return (workMs, done) => {
      const row = Math.floor(random.uniform() * versions.length);
      const seen = versions[row]!;
      timeline.after(workMs, () => {
        if (versions[row] !== seen) return done(failure(409));
        versions[row] = seen + 1;
        done();
      });
    };
  },

  /** An API that refuses every call for twenty call lengths, once its rate has been passed. */
  lockout({ timeline, width, ms }) {
    let starts: number[] = [];
    let lockedUntil = 0;
    return (workMs, done) => {
      const { now } = timeline;
      starts = starts.filter((at) => at > now - 4 * ms);
      if (now >= lockedUntil && starts.push(now) > 4 * width) lockedUntil = now + 20 * ms;
      if (now < lockedUntil) timeline.after(ms / 4, () => done(failure(429)));
      else timeline.after(workMs, done);
    };
  },

  /** Shards with a queue each, of which one holds three times its share of the keys. */
  'hot-shard'({ timeline, random, width }) {
    const shards = Array.from({ length: 6 }, () => new Seats(Math.ceil(width / 3)));
    return (workMs, done) => shards[Math.max(0, Math.floor(8 * random.uniform()) - 2)]!.use(timeline, workMs, done);
  },

  /** A database that makes writes durable in groups: one flush at a time, for all that were ready when it began. */
  'group-commit'({ timeline, width, ms }) {
    const cores = new Seats(Math.ceil(width / 2));
    let ready: (() => void)[] = [];
    let isFlushing = false;
    function flush(): void {
      if (isFlushing || ready.length === 0) return;
      const group = ready;
      [ready, isFlushing] = [[], true];
      timeline.after(ms / 3, () => {
        isFlushing = false;
        for (const done of group) done();
        flush();
      });
    }
    return (workMs, done) =>
      cores.use(timeline, workMs / 2, () => {
        ready.push(done);
        flush();
      });
  },

  /** A runtime that stops every so many calls to collect garbage, for longer the more calls it holds. */
  collector({ timeline, width, ms }) {
    const seats = new Seats(width);
    let calls = 0;
    return (workMs, done) => {
      if (++calls % (8 * width) === 0) {
        seats.resize(0);
        timeline.after((ms * seats.load) / width, () => seats.resize(width));
      }
      seats.use(timeline, workMs, done);
    };
  },

  /** A proxy that sheds with a 503 whatever has waited in its queue for longer than a usual call takes. */
  'queue-deadline'({ timeline, width, ms }) {
    const seats = new Seats(width);
    return (workMs, done) => {
      const arrivedAt = timeline.now;
      seats.take(() => {
        const isLate = timeline.now - arrivedAt > ms;
        timeline.after(isLate ? ms / 100 : workMs, () => {
          seats.leave();
          done(isLate ? failure(503) : undefined);
        });
      });
    };
  },
};
