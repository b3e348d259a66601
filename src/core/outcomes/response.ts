// Finds the HTTP status and the headers wherever a client puts them.
import { type Fields, isObject } from './pattern.ts';

/** Gives a header by its lower-case name. */
export type HeaderReader = (name: string) => string | undefined;

interface Carrier {
  readonly status?: unknown;
  readonly statusCode?: unknown;
  readonly headers?: unknown;
  readonly metadata?: unknown;
  readonly response?: Carrier;
  readonly $response?: Carrier;
  readonly $metadata?: { readonly httpStatusCode?: unknown };
}

/** What comes with the status of a response, and seldom with that of a row or a job. */
const RESPONSE_FIELDS = ['headers', 'body', 'text', 'data', 'json', 'ok', 'statusText', 'url', 'response', '$metadata'];

export function statusOf(carrier: Carrier): number | undefined {
  if (typeof carrier.status === 'number') return carrier.status;
  const { response } = carrier;
  const status = carrier.statusCode ?? response?.status ?? response?.statusCode ?? carrier.$metadata?.httpStatusCode;
  return typeof status === 'number' ? status : undefined;
}

/** The errors of Cosmos and Google may have it only as their `code`. MongoDB's own codes come with a `codeName`. */
export function errorStatusOf(error: Fields): number | undefined {
  const { code } = error;
  return statusOf(error) ?? (typeof code === 'number' && error.codeName === undefined ? code : undefined);
}

/** Tells a response from the handler's own data. A status with nothing beside it can only be meant for us. */
export function isResponse(value: Fields): boolean {
  return RESPONSE_FIELDS.some((field) => field in value) || Object.keys(value).length <= 1;
}

function textOf(value: unknown): string | undefined {
  const text = Array.isArray(value) ? value.join(', ') : typeof value === 'number' ? String(value) : value;
  return typeof text === 'string' ? text.trim() || undefined : undefined;
}

function readerOf(headers: unknown): HeaderReader | undefined {
  if (!isObject(headers)) return undefined;
  const { get } = headers;
  if (typeof get === 'function') return (name) => textOf(get.call(headers, name));
  const byName = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  return (name) => textOf(byName.get(name));
}

export function headersOf({ headers, response, $response }: Carrier): HeaderReader | undefined {
  return readerOf(headers ?? response?.headers ?? $response?.headers);
}

/** gRPC's `metadata` stands in for headers. */
export const errorHeadersOf = (error: Carrier): HeaderReader | undefined =>
  headersOf(error) ?? readerOf(error.metadata);
