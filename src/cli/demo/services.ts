import { fork } from 'node:child_process';
import { extname } from 'node:path';

export interface Services {
  /** One for each entrant. */
  readonly urls: readonly string[];
  /** Aborted once the process has ended. */
  readonly ended: AbortSignal;
  resize(capacity: number): void;
  stop(): Promise<void>;
}

/** The services get a process of their own, so that their work is not counted as the limiters'. */
export async function startServices(): Promise<Services> {
  const entry = new URL(`services-process${extname(import.meta.url)}`, import.meta.url);
  // It shares only stderr, so a reader of stdout never waits for it.
  const child = fork(entry, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const ended = new AbortController();
  const exited = new Promise<void>((resolve) => {
    const end = (cause: string): void => {
      ended.abort(new Error(`The demo's services stopped unexpectedly (${cause}).`));
      resolve();
    };
    child.on('exit', (code, signal) => end(signal ?? `exit code ${code}`));
    child.on('error', (error) => end(error.message));
  });
  const urls = await new Promise<string[]>((resolve, reject) => {
    child.once('message', resolve);
    void exited.then(() => reject(ended.signal.reason));
  });
  return {
    urls,
    ended: ended.signal,
    resize: (capacity) => child.send(capacity),
    stop() {
      child.kill('SIGKILL');
      return exited;
    },
  };
}
