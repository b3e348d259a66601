import { execFile, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { tempFolder } from './folders.ts';
import { type WaitOptions, waitUntil } from './wait.ts';

export interface User {
  uid: number;
  gid: number;
}

/** `nobody` when we are root, which databases refuse to run as; otherwise undefined. */
export const serverUser: User | undefined = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

type ProcessOptions = Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'>;

export interface ChildOptions extends ProcessOptions {
  /** Receives the child's output. Default: a temporary file. */
  logFile?: string;
  /** The signal that `stop()` sends. Default SIGTERM. */
  stopSignal?: NodeJS.Signals;
}

export interface Child {
  readonly pid: number;
  /** The exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  /** Everything that it has printed. */
  log(): string;
  /** As `waitUntil`, but fails at once, with the end of the log, if the child exits. */
  waitUntil<T>(what: string, condition: () => T | Promise<T>, options?: WaitOptions): Promise<NonNullable<T>>;
  /** Sends a signal (default SIGKILL) and waits for the exit. Harmless after it. */
  kill(signal?: NodeJS.Signals): Promise<void>;
  /** Asks it to stop, and kills it if it has not within 20 s. */
  stop(): Promise<void>;
}

const STOP_TIMEOUT_MS = 20_000;
const tail = (text: string): string => text.split('\n').slice(-40).join('\n');

/** Starts a program that never outlives this process. */
export async function startChild(
  program: string,
  args: readonly string[],
  { logFile, stopSignal = 'SIGTERM', ...options }: ChildOptions = {},
): Promise<Child> {
  const name = basename(program);
  const path = logFile ?? join(tempFolder('log'), `${name}.log`);
  const output = openSync(path, 'a');
  const child = spawn(program, args, { ...options, stdio: ['ignore', output, output] });
  closeSync(output);
  await once(child, 'spawn');
  const pid = child.pid as number;
  const dismissWatchdog = killWhenOrphaned(pid);
  const gone = new AbortController();
  const exited = once(child, 'exit').then(([code, signal]) => {
    dismissWatchdog();
    gone.abort(new Error(`${name} exited (${signal ?? code}).`));
    return code as number | null;
  });
  const log = (): string => readFileSync(path, 'utf8');

  async function kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    child.kill(signal);
    await exited;
  }

  return {
    pid,
    exited,
    log,
    kill,
    async stop() {
      const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
      await kill(stopSignal);
      clearTimeout(timer);
    },
    waitUntil: (what, condition, waitOptions) =>
      waitUntil(what, condition, { ...waitOptions, signal: gone.signal }).catch((cause: Error) => {
        throw new Error(`${cause.message} The log of ${name} ends:\n${tail(log())}`, { cause });
      }),
  };
}

/** Stops a child in its tracks, until the function returned is called. */
export function freeze({ pid }: Child): () => void {
  process.kill(pid, 'SIGSTOP');
  return () => void process.kill(pid, 'SIGCONT');
}

// A pipe closes however its writer dies, even by SIGKILL, which no exit handler would see.
function killWhenOrphaned(pid: number): () => void {
  const watchdog = spawn('sh', ['-c', `read -r line || kill -9 ${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watchdog.unref();
  return () => watchdog.kill();
}

/** Runs a program to its end and returns what it printed. A failure quotes its output. */
export async function run(program: string, args: readonly string[], options: ProcessOptions = {}): Promise<string> {
  try {
    const { stdout } = await promisify(execFile)(program, args, { ...options, maxBuffer: 2 ** 26 });
    return stdout;
  } catch (cause) {
    const { message, stdout = '' } = cause as Error & { stdout?: string };
    throw new Error(`${message}\n${tail(stdout)}`, { cause });
  }
}
