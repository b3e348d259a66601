import type { Child } from './child.ts';
import { removeFolder } from './folders.ts';

export interface Restartable {
  /** Ends the server at once, as a crash does. The data stays. */
  kill(): Promise<void>;
  /** Starts again on the same port and data, stopping first if it is running. */
  restart(): Promise<void>;
  /** Stops the server and removes its data. */
  stop(): Promise<void>;
}

/** Launches a server that keeps its data in the folder `data`. */
export async function restartable(
  launch: () => Promise<Child>,
  data: string,
  crashSignal?: NodeJS.Signals,
): Promise<Restartable> {
  let server = await launch();
  return {
    kill: () => server.kill(crashSignal),
    async restart() {
      await server.stop();
      server = await launch();
    },
    async stop() {
      await server.stop();
      removeFolder(data);
    },
  };
}
