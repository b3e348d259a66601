import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { snakeCase } from '../../support/snake-case.ts';
import { readEnvironment } from './environment.ts';

/** As in the official SDK, each one's `CONDUCTOR_` variable wins over the value in code. */
export interface ConnectionOptions {
  /** With or without `/api`. `CONDUCTOR_SERVER_URL`; one of the two is required. */
  serverUrl?: string | undefined;
  /** `CONDUCTOR_AUTH_KEY`. Default: no authentication. */
  keyId?: string | undefined;
  /** `CONDUCTOR_AUTH_SECRET`. */
  keySecret?: string | undefined;
  /** The ms after which a token is renewed. `CONDUCTOR_REFRESH_TOKEN_INTERVAL`. Default, and at most, 30 minutes. */
  refreshTokenInterval?: number | undefined;
  /** How long the server may be silent, beyond a poll's wait. `CONDUCTOR_REQUEST_TIMEOUT_MS`. Default 60,000. */
  requestTimeoutMs?: number | undefined;
  /** `CONDUCTOR_CONNECT_TIMEOUT_MS`. Default 10,000. */
  connectTimeoutMs?: number | undefined;
  /** A PEM file of authorities to trust in place of Node's. `CONDUCTOR_TLS_CA_PATH`. */
  tlsCaPath?: string | undefined;
  /** A PEM file with the client's certificate. `CONDUCTOR_TLS_CERT_PATH`. */
  tlsCertPath?: string | undefined;
  /** A PEM file with the client's key. `CONDUCTOR_TLS_KEY_PATH`. */
  tlsKeyPath?: string | undefined;
  /** Accepts any server certificate. `CONDUCTOR_TLS_INSECURE`. Default false. */
  tlsInsecure?: boolean | undefined;
  /** An HTTP proxy. `CONDUCTOR_PROXY_URL`. Default: none. */
  proxyUrl?: string | undefined;
}

export interface Connection {
  /** Ends in `/api`. */
  readonly apiUrl: string;
  readonly credentials: { readonly keyId: string; readonly keySecret: string } | undefined;
  readonly tokenLifeMs: number;
  readonly requestTimeoutMs: number;
  readonly connectTimeoutMs: number;
  readonly tls: { ca?: Buffer; cert?: Buffer; key?: Buffer; rejectUnauthorized?: false };
  readonly proxyUrl: string | undefined;
}

/** Orkes tokens last 45 minutes. */
const LONGEST_TOKEN_LIFE_MS = 1_800_000;

// Any string passes for what may hold a secret, since a rule's message would show the value.
export const CONNECTION_RULES: check.Rules<ConnectionOptions> = {
  serverUrl: check.anyText,
  keyId: check.anyText,
  keySecret: check.anyText,
  refreshTokenInterval: check.durationOrZero,
  requestTimeoutMs: check.duration,
  connectTimeoutMs: check.duration,
  tlsCaPath: check.text,
  tlsCertPath: check.text,
  tlsKeyPath: check.text,
  tlsInsecure: check.flag,
  proxyUrl: check.anyText,
};

/** The SDK names every other variable after its option. */
const RENAMED: Partial<Record<string, string>> = { keyId: 'authKey', keySecret: 'authSecret' };
const variableOf = (key: string): string => `CONDUCTOR_${snakeCase(RENAMED[key] ?? key).toUpperCase()}`;

const label = (key: keyof ConnectionOptions): string => `${key} (or ${variableOf(key)})`;

function httpUrl(key: 'serverUrl' | 'proxyUrl', text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  const shown = JSON.stringify(text.replace(/^.*@/s, '...@').replace(/\?.*/s, '?...'));
  throw check.badOption(`${label(key)} must be a URL that starts with http:// or https://, but is ${shown}.`);
}

function apiUrlOf(serverUrl: string | undefined): string {
  if (!serverUrl) throw check.badOption(`${label('serverUrl')} is missing. Give it as http://HOST:8080.`);
  const { origin, pathname, username, password, search } = httpUrl('serverUrl', serverUrl);
  if (username || password || search) {
    throw check.badOption(`${label('serverUrl')} must hold no user, password or query. Use keyId and keySecret.`);
  }
  return `${origin}${pathname.replace(/(\/api)?\/*$/, '')}/api`;
}

function checkPair(options: ConnectionOptions, first: keyof ConnectionOptions, second: keyof ConnectionOptions): void {
  if (!options[first] === !options[second]) return;
  const [given, missing] = options[first] ? [first, second] : [second, first];
  throw check.badOption(`${label(given)} is set, but ${label(missing)} is not. Set both or neither.`);
}

const PEM_FILES = [
  ['ca', 'tlsCaPath'],
  ['cert', 'tlsCertPath'],
  ['key', 'tlsKeyPath'],
] as const;

function readPem(key: keyof ConnectionOptions, path: string): Buffer {
  if (path.includes('-----BEGIN')) throw check.badOption(`${label(key)} takes a file's path, not its contents.`);
  try {
    const pem = readFileSync(path);
    if (pem.includes('-----BEGIN')) return pem;
    throw new Error(`${path} is not in PEM format`);
  } catch (error) {
    throw check.badOption(`${label(key)} must name a readable PEM file: ${messageOf(error)}.`);
  }
}

function tlsOf(options: ConnectionOptions): Connection['tls'] {
  checkPair(options, 'tlsCertPath', 'tlsKeyPath');
  const tls: Connection['tls'] = options.tlsInsecure ? { rejectUnauthorized: false } : {};
  for (const [part, key] of PEM_FILES) if (options[key]) tls[part] = readPem(key, options[key]);
  try {
    if (tls.cert) createSecureContext(tls);
  } catch (error) {
    throw check.badOption(`${label('tlsCertPath')} and its key must be a matching pair: ${messageOf(error)}.`);
  }
  return tls;
}

export function resolveConnection(fromCode: ConnectionOptions): Connection {
  const options = { ...fromCode, ...readEnvironment(CONNECTION_RULES, (key) => [variableOf(key)]) };
  const [keyId, keySecret] = [options.keyId?.trim(), options.keySecret?.trim()];
  checkPair({ keyId, keySecret }, 'keyId', 'keySecret');
  return {
    apiUrl: apiUrlOf(options.serverUrl),
    credentials: keyId && keySecret ? { keyId, keySecret } : undefined,
    tokenLifeMs: Math.min(options.refreshTokenInterval || Infinity, LONGEST_TOKEN_LIFE_MS),
    requestTimeoutMs: options.requestTimeoutMs ?? 60_000,
    connectTimeoutMs: options.connectTimeoutMs ?? 10_000,
    tls: tlsOf(options),
    proxyUrl: options.proxyUrl ? httpUrl('proxyUrl', options.proxyUrl).href : undefined,
  };
}
