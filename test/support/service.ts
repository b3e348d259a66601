import { seededRandom } from '../../src/support/random.ts';

/** A service with so many workers and a queue in front. `meanMs` may follow the time, and each call varies around it. */
export function queueingService(clock, { workers, meanMs, seed = 1 }) {
  const random = seededRandom(seed);
  const waiting = [];
  let busy = 0;
  function serve(done) {
    const mean = typeof meanMs === 'function' ? meanMs(clock.time) : meanMs;
    clock.after((-mean / 2) * Math.log((1 - random()) * (1 - random())), () => {
      if (waiting.length > 0) serve(waiting.shift());
      else busy--;
      done();
    });
  }
  return () =>
    new Promise((resolve) => {
      if (busy >= workers) return void waiting.push(resolve);
      busy++;
      serve(resolve);
    });
}
