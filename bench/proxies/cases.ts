import { type Proxy, startHaproxy, startNginx } from '../../servers/proxies.ts';
import type { ServiceSettings } from './service.ts';

export interface Case {
  readonly service: ServiceSettings;
  readonly startProxy: (upstream: number) => Promise<Proxy>;
  /** The successes a second that can be had for ever. */
  readonly perSecond: number;
  /** Calls that are let through once, on top of that. */
  readonly burst?: number;
  /** What somebody who had read the proxy's settings would choose. */
  readonly tuned: { readonly concurrency: number; readonly rate?: number };
}

const limitReq =
  (rate: number, directives: string): Case['startProxy'] =>
  (upstream) =>
    startNginx(upstream, {
      http: `limit_req_zone $binary_remote_addr zone=calls:1m rate=${rate}r/s;`,
      location: directives,
    });

/** Both proxies refuse with 503 unless told otherwise. */
export const CASES: Readonly<Record<string, Case>> = {
  'limit_req-nodelay': {
    service: { ms: 100 },
    startProxy: limitReq(50, 'limit_req zone=calls burst=20 nodelay; limit_req_status 429;'),
    perSecond: 50,
    burst: 20,
    tuned: { concurrency: 16, rate: 50 },
  },
  'limit_req-delay': {
    service: { ms: 100 },
    startProxy: limitReq(30, 'limit_req zone=calls burst=20;'),
    perSecond: 30,
    tuned: { concurrency: 8 },
  },
  'limit_req-small-burst': {
    service: { ms: 100 },
    startProxy: limitReq(10, 'limit_req zone=calls burst=5 nodelay;'),
    perSecond: 10,
    burst: 5,
    tuned: { concurrency: 4, rate: 10 },
  },
  limit_conn: {
    service: { ms: 200 },
    startProxy: (upstream) =>
      startNginx(upstream, {
        http: 'limit_conn_zone $binary_remote_addr zone=clients:1m;',
        location: 'limit_conn clients 10;',
      }),
    perSecond: 50,
    tuned: { concurrency: 10 },
  },
  'gateway-timeout': {
    service: { ms: 200, servers: 20, hangs: 0.05 },
    startProxy: (upstream) => startNginx(upstream, { location: 'proxy_read_timeout 5s;' }),
    perSecond: 100,
    tuned: { concurrency: 64 },
  },
  'maxconn-queue': {
    service: { ms: 300 },
    startProxy: (upstream) => startHaproxy(upstream, { listen: ['timeout queue 1s'], server: 'maxconn 30' }),
    perSecond: 100,
    tuned: { concurrency: 36 },
  },
  // Refused calls count toward the rate too.
  http_req_rate: {
    service: { ms: 100 },
    startProxy: (upstream) =>
      startHaproxy(upstream, {
        listen: [
          'stick-table type ip size 1k expire 30s store http_req_rate(10s)',
          'http-request track-sc0 src',
          'http-request deny deny_status 429 if { sc_http_req_rate(0) gt 600 }',
        ],
      }),
    perSecond: 60,
    tuned: { concurrency: 16, rate: 59 },
  },
};
