import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { finished } from 'node:stream/promises';
import { Pool } from 'undici';
import { type TargetCall, Refusal } from './load.ts';

export interface RequestOptions {
  readonly method?: string;
  readonly header?: readonly string[];
  readonly body?: string;
}

interface Target {
  readonly call: TargetCall;
  /** Ends the calls that still run. */
  readonly close: () => unknown;
}

// No message repeats the address or a header, since either may hold a secret.

function parseHeader(line: string): string[] {
  const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):(.*)$/.exec(line) ?? [];
  if (name === undefined) throw new Error("Write each --header as 'name: value'.");
  return [name, value!.trim()];
}

/** A pool speaks to one origin, and knows nothing of redirects or proxies. */
export function urlTarget([address = '', ...rest]: readonly string[], options: RequestOptions): Target {
  if (rest.length > 0 || !/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw new Error('Give one URL that starts with http:// or https://, or a command after --.');
  }
  const url = new URL(address);
  if (url.username + url.password !== '') throw new Error("Give credentials as --header 'authorization: ...'.");
  const { header = [], body = null, method = body === null ? 'GET' : 'POST' } = options;
  const request = {
    path: url.pathname + url.search,
    method: method.toUpperCase(),
    headers: header.flatMap(parseHeader),
    body,
  };
  const pool = new Pool(url.origin);
  async function call(): Promise<void> {
    const { statusCode, body: answer } = await pool.request(request);
    await finished(answer.resume());
    if (statusCode === 429 || statusCode === 503) throw new Refusal(`status ${statusCode}`);
    if (statusCode >= 400) throw new Error(`status ${statusCode}`);
    if (statusCode >= 300 && statusCode !== 304) throw new Error(`status ${statusCode}, and no redirect is followed`);
  }
  return { call, close: () => pool.destroy() };
}

export function commandTarget([program = '', ...args]: readonly string[], options: RequestOptions): Target {
  if ((options.method ?? options.header ?? options.body) !== undefined) {
    throw new Error('--method, --header and --body are for a URL, not for a command.');
  }
  const running = new Set<ReturnType<typeof spawn>>();
  async function call(): Promise<void> {
    const child = spawn(program, args, { stdio: 'ignore' });
    running.add(child);
    const [code, signal] = await once(child, 'exit').finally(() => running.delete(child));
    if (code !== 0) throw new Error(`${signal ?? `exit code ${code}`}; run the command by hand to see why`);
  }
  function close(): void {
    for (const child of running) {
      child.kill();
      child.unref();
    }
  }
  return { call, close };
}
