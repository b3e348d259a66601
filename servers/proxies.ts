import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  debianPackage,
  freePort,
  LOOPBACK,
  portIsOpen,
  removeFolder,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface Proxy {
  readonly url: string;
  stop(): Promise<void>;
}

export interface NginxSettings {
  /** Directives of the `http` block, such as zones. */
  readonly http?: string;
  /** Directives of the one `location`. */
  readonly location: string;
}

export interface HaproxySettings {
  /** Lines of the one `listen` section. */
  readonly listen: readonly string[];
  /** Options of its one `server` line. */
  readonly server?: string;
}

const installNginx = (): Promise<string> => debianPackage('nginx-light', 'nginx');
const installHaproxy = (): Promise<string> => debianPackage('haproxy', 'haproxy');

async function start(
  program: string,
  configFor: (address: string) => string,
  flagsFor: (folder: string, file: string) => string[],
): Promise<Proxy> {
  const folder = tempFolder('proxy');
  const port = await freePort();
  const file = join(folder, 'proxy.conf');
  writeFileSync(file, configFor(`${LOOPBACK}:${port}`));
  const child = await startChild(program, flagsFor(folder, file));
  await child.waitUntil('the proxy listens', () => portIsOpen(port));
  return {
    url: `http://${LOOPBACK}:${port}`,
    async stop() {
      await child.kill();
      removeFolder(folder);
    },
  };
}

/** Starts nginx, as a single process, in front of a server on the loopback port `upstream`. */
export async function startNginx(upstream: number, { http = '', location }: NginxSettings): Promise<Proxy> {
  const temporaries = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  const configFor = (address: string): string => `
    daemon off; master_process off; pid nginx.pid; error_log stderr crit;
    events { worker_connections 4096; }
    http {
      access_log off; ${temporaries.join(' ')} ${http}
      upstream service { server ${LOOPBACK}:${upstream}; keepalive 64; }
      server {
        listen ${address};
        location / { proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection ""; ${location} }
      }
    }`;
  return start(await installNginx(), configFor, (folder, file) => ['-p', folder, '-e', 'stderr', '-c', file]);
}

/** Starts HAProxy in front of a server on the loopback port `upstream`. */
export async function startHaproxy(upstream: number, { listen, server = '' }: HaproxySettings): Promise<Proxy> {
  const configFor = (address: string): string => `
    global
      nbthread 1
      maxconn 2000
    listen service
      mode http
      bind ${address}
      timeout connect 5s
      timeout client 50s
      timeout server 50s
      ${listen.join('\n')}
      server only ${LOOPBACK}:${upstream} ${server}\n`;
  return start(await installHaproxy(), configFor, (_folder, file) => ['-db', '-f', file]);
}
