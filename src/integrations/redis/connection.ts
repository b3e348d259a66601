// A command in a client's offline queue makes the user's `quit` or `close` wait for Redis, with node-redis for ever.
// So commands wait here instead.
import { systemClock } from '../../support/clock.ts';

const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 250;
const PATIENCE_MS = 5000;

/** What the clients show of their state. `status` is ioredis's, and the rest is node-redis's. */
interface Connection {
  readonly status?: string;
  readonly isOpen?: boolean;
  readonly isReady?: boolean;
  /** A cluster has a connection to each node. */
  readonly slots?: readonly ({ readonly master?: { readonly client?: Connection } } | undefined)[];
}

/** A lazy client connects on its first command, and one that has ended refuses it. */
const SETTLED_STATUSES = new Set(['ready', 'wait', 'end']);

/** The cluster's slot for a key with a part in braces: that part's CRC-16, as Redis defines it. */
export function slotOf(key: string): number {
  let crc = 0;
  for (const byte of Buffer.from(key.slice(key.indexOf('{') + 1, key.indexOf('}')))) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % 16_384;
}

export function isConnecting(client: object, key: string): boolean {
  const { status, slots } = client as Connection;
  if (status !== undefined) return !SETTLED_STATUSES.has(status);
  const node: Connection | undefined = slots ? slots[slotOf(key)]?.master?.client : client;
  return node?.isOpen === true && node.isReady === false;
}

/** It asks again and again, since the clients and their clusters differ in the events that they emit. */
export async function connected(client: object, key: string): Promise<void> {
  for (let waitedMs = 0; isConnecting(client, key); ) {
    if (waitedMs >= PATIENCE_MS) throw new Error(`the client has not connected in ${PATIENCE_MS} ms`);
    const pauseMs = Math.min(LONGEST_PAUSE_MS, waitedMs + FIRST_PAUSE_MS);
    await new Promise<void>((resolve) => systemClock.after(pauseMs, resolve, true));
    waitedMs += pauseMs;
  }
}
