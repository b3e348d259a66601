import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { LOOPBACK } from '../../servers/support/index.ts';
import { createRandom } from '../simulator/random.ts';

/** The service behind a proxy. */
export interface ServiceSettings {
  /** Mean duration of a call. */
  readonly ms: number;
  /** Calls that it works on at once; the rest wait in line. Default: no line. */
  readonly servers?: number;
  /** Share of calls that it never answers, whatever the load. */
  readonly hangs?: number;
}

const SPREAD = 0.3;

export async function startService({
  ms,
  servers = Infinity,
  hangs = 0,
}: ServiceSettings): Promise<{ port: number; stop(): void }> {
  const random = createRandom(1);
  const inTurn = pLimit(servers);
  // Idle connections outlast the proxy's, which would otherwise reuse one as it closes and answer 502.
  const server = createServer({ keepAliveTimeout: 0 }, (_request, response) => {
    if (random.uniform() >= hangs) void inTurn(sleep, ms * random.spread(SPREAD)).then(() => response.end('ok'));
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    stop() {
      inTurn.clearQueue();
      server.close().closeAllConnections();
    },
  };
}
