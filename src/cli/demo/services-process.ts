// The child process: one HTTP service for each limiter. It sends their URLs, and is sent each new capacity.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { systemClock } from '../../support/clock.ts';
import { ENTRANTS } from './plan.ts';
import { Service } from './service.ts';

// However the parent ends, even by SIGKILL, the channel closes.
process.on('disconnect', () => process.exit());
// Ctrl-C reaches the whole process group. The parent decides what it means.
process.on('SIGINT', () => {});

const services = ENTRANTS.map(() => new Service(systemClock, Math.random));
process.on('message', (capacity: number) => {
  for (const service of services) service.resize(capacity);
});

async function listen(service: Service): Promise<string> {
  const server = createServer((_, response) =>
    service.accept((status) => response.writeHead(status).end(`${status}\n`)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

// Sending fails if the parent ended while this process was loading, before anything listened for that.
process.send?.(await Promise.all(services.map(listen)), (error: Error | null) => error && process.exit());
