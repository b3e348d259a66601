import type { Child } from './child.ts';
import { removeFolder } from './folders.ts';
import { waitUntil } from './wait.ts';

export interface Restartable {
  /** Ends the server at once, as a crash does. The data stays. */
  kill(): Promise<void>;
  /** Starts again on the same port and data, stopping first if it is running. */
  restart(): Promise<void>;
  /** Lets clients that are leaving leave, then stops the server and removes its data. */
  stop(): Promise<void>;
}

export interface RestartableOptions {
  /** The signal that `kill()` sends. Default SIGKILL. */
  crashSignal?: NodeJS.Signals;
  /** Counts the open connections of other clients. */
  countClients?: () => Promise<number>;
}

/** Clients that are still there after this long were never closed. */
const LEAVING_MS = 10_000;

/** Launches a server that keeps its data in the folder `data`. */
export async function restartable(
  launch: () => Promise<Child>,
  data: string,
  { crashSignal, countClients = () => Promise.resolve(0) }: RestartableOptions = {},
): Promise<Restartable> {
  let server = await launch();
  return {
    kill: () => server.kill(crashSignal),
    async restart() {
      await server.stop();
      server = await launch();
    },
    async stop() {
      // A pool's `end()` resolves before its connections have closed. One that the server ends first
      // emits an error, which nobody is left to catch. A server that cannot count them is already down.
      const allLeft = async (): Promise<boolean> => (await countClients().catch(() => 0)) === 0;
      try {
        await waitUntil('every client has closed its connections', allLeft, { timeoutMs: LEAVING_MS });
      } finally {
        await server.stop();
        removeFolder(data);
      }
    },
  };
}
