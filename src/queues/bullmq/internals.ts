// What BullMQ and ioredis keep private and have no public way to reach. The tests run it on a spread of releases.
import type { QueueGetters, Worker } from 'bullmq';

interface Client {
  connector?: { disconnectTimeout: number };
  connect(): Promise<unknown>;
  disconnect(): void;
  flushQueue?(error: Error): void;
}

interface Connection {
  readonly _client?: Client;
  readonly shared?: boolean;
  readonly extraOptions?: { readonly shared?: boolean };
}

interface Connections {
  readonly connection?: Connection;
  readonly blockingConnection?: Connection;
  /** BullMQ 6 keeps the connections here. */
  readonly backend?: Connections;
}

interface Sandbox {
  kill(signal: 'SIGKILL'): Promise<void>;
}

interface PrivateWorker {
  /** The end of a rate limit in epoch ms, or 0. Early 5.x releases keep its length here, and wait it out themselves. */
  limitUntil: number;
  /** When the next delayed job is due, or 0. */
  readonly blockUntil: number;
  readonly childPool?: { readonly retained: Record<string, Sandbox>; getAllFree(): Sandbox[] };
  moveStalledJobsToWait(): Promise<void>;
}

const inside = (worker: Worker): PrivateWorker => worker as unknown as PrivateWorker;

export const checkStalled = (worker: Worker): Promise<void> => inside(worker).moveStalledJobsToWait();

export const isRateLimited = (worker: Worker): boolean => inside(worker).limitUntil > Date.now();

/** How long until a rate limit ends or a delayed job is due, as far as the last answer from Redis told. */
export function msUntilDue(worker: Worker): number | undefined {
  const state = inside(worker);
  const now = Date.now();
  // As in BullMQ's own loop, Redis is asked again this often, in case the limit has been lifted.
  state.limitUntil = Math.min(state.limitUntil, now + (worker.opts.maximumRateLimitDelay ?? Infinity));
  if (state.limitUntil > 0) return state.limitUntil - now;
  return state.blockUntil > now && state.blockUntil < Infinity ? state.blockUntil - now : undefined;
}

function ownClients(owner: unknown): Client[] {
  const { connection, blockingConnection } = (owner as Connections).backend ?? (owner as Connections);
  return [connection, blockingConnection].flatMap((one) =>
    one?._client === undefined || (one.extraOptions ?? one).shared ? [] : [one._client],
  );
}

/**
 * Call it before BullMQ's `close`, which waits for a Redis that is away and for sandboxes that are busy. The function
 * returned ends both at once. A connection that the user lent is left alone.
 */
export function prepareCutOff(worker: Worker, counts: QueueGetters): () => void {
  const pool = inside(worker).childPool;
  const sandboxes = pool ? [...Object.values(pool.retained), ...pool.getAllFree()] : [];
  const clients = [...new Set([...ownClients(worker), ...ownClients(counts)])];
  const closed = new Error('Connection is closed.');
  for (const client of clients) {
    // ioredis would wait 2 s for the server's goodbye, and BullMQ may be halfway through reconnecting.
    if (client.connector) client.connector.disconnectTimeout = 0;
    client.connect = () => Promise.reject(closed);
  }
  return () => {
    for (const sandbox of sandboxes) sandbox.kill('SIGKILL').catch(() => {});
    for (const client of clients) {
      client.disconnect();
      // A blocking command has a timer beside it, and ioredis 5 never answers one that waits for a reconnection.
      client.flushQueue?.(closed);
    }
  };
}
