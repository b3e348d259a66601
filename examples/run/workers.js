// Three workers for `flyball run`, with their modes and limits in a config file. After `npm ci`:
//   npx flyball run examples/run/workers.js --config examples/run/flyball.ini --port 9464
// Open http://127.0.0.1:9464/, and press Ctrl-C to drain.
import { setTimeout as sleep } from 'node:timers/promises';
import { createWorker } from 'flyball/worker';

/** A stand-in for your queue. It never runs dry. */
function endlessQueue() {
  let next = 0;
  return {
    poll: async ({ count }) => Array.from({ length: count }, () => ({ id: next++ })),
    report: async () => {},
    backlog: async () => 5000,
  };
}

/** A stand-in for your downstream. It serves `seats` calls at a time, and the others wait inside it. */
function service(seats, meanMs) {
  const freeAt = Array.from({ length: seats }, () => 0);
  return () => {
    const now = performance.now();
    const seat = freeAt.indexOf(Math.min(...freeAt));
    freeAt[seat] = Math.max(now, freeAt[seat]) + meanMs * (0.8 + 0.4 * Math.random());
    return sleep(freeAt[seat] - now);
  };
}

createWorker({ name: 'charge-card', source: endlessQueue(), handler: service(40, 100) });
createWorker({ name: 'resize-image', source: endlessQueue(), handler: service(30, 150) });
createWorker({ name: 'send-email', source: endlessQueue(), handler: service(100, 200) });

/** Called after the drain. */
export function close() {
  console.log('This is the place to close your pools.');
}
