// A short job that starts where its last run left off. Run it twice after `npm ci`: node examples/remember.js
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createController, createLimiter } from 'flyball';
import { fileStore } from 'flyball/store';

// A stand-in for your downstream: 100 rows at a time, about 500 ms each.
const seats = createLimiter({ concurrency: 100 });
const upload = () => seats.run(() => sleep(400 + 200 * Math.random()));

const path = join(tmpdir(), 'flyball-example.json');
const controller = createController({ store: fileStore(path) });
const limiter = createLimiter({ controller, name: 'uploads', mode: 'enforce' });

console.log(`Starting at a limit of ${limiter.snapshot().limit}.`);
const startedAt = performance.now();
await Promise.all(Array.from({ length: 1000 }, () => limiter.run(upload)));
const seconds = (performance.now() - startedAt) / 1000;
await controller.close();
console.log(`1,000 rows took ${seconds.toFixed(1)} s. A limit of ${limiter.learned().limit} is saved in ${path}.`);
