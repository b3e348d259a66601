import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { InvalidArgumentError } from 'commander';
import { FlyballError, messageOf } from '../support/errors.ts';
import type { TelemetryOptions } from '../integrations/telemetry/index.ts';

export const LOOPBACK = '127.0.0.1';

export interface ServeOptions extends TelemetryOptions {
  /** 0 takes any free port. */
  port: number;
  /** Default: loopback only. */
  host?: string | undefined;
}

export interface Served {
  /** The dashboard's address, with a final slash. */
  readonly url: string;
  close(): Promise<void>;
}

/** Reads the value of a `--port` flag. */
export function parsePort(value: string): number {
  if (/^\d+$/.test(value) && Number(value) <= 65_535) return Number(value);
  throw new InvalidArgumentError('A port is a whole number from 0 (any free port) to 65535.');
}

function listenFailure(error: NodeJS.ErrnoException, host: string, port: number): FlyballError {
  const causes: Record<string, string> = {
    EADDRINUSE: 'the port is in use. Stop what holds it, or choose another with --port.',
    EACCES: 'this user may not open that port. Choose one above 1023 with --port.',
    EADDRNOTAVAIL: 'this machine has no such address. Check --host.',
  };
  const cause = causes[error.code ?? ''] ?? messageOf(error);
  return new FlyballError('FLYBALL_LISTEN_FAILED', `Cannot listen on ${host}:${port}: ${cause}`, { cause: error });
}

/** Serves metrics, health and the dashboard. The server alone does not keep the process alive. */
export async function serve({ port, host = LOOPBACK, ...options }: ServeOptions): Promise<Served> {
  const { createTelemetryHandler } = await import('../integrations/telemetry/index.ts');
  const handler = createTelemetryHandler(options);
  const server = createServer(handler).on('connection', (socket) => socket.unref());
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    handler.close();
    throw listenFailure(error as NodeJS.ErrnoException, host, port);
  }
  server.unref();
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/`,
    async close() {
      handler.close();
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
