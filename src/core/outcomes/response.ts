// Finds the HTTP status and the headers wherever a client puts them.
import { type Fields, isObject, valueAt } from './pattern.ts';

export interface HeaderReader {
  /** Gives a header by its lower-case name. */
  (name: string): string | undefined;
  readonly names: () => string[];
}

/** The text of small error bodies, by their response. Whoever could read one without using it up puts it here. */
export const errorBodies = new WeakMap<object, string | undefined>();

/** Where clients put the body of an error. Google's GenAI has it only as the message. */
const BODY_FIELDS = ['responseBody', 'data', 'body', 'message'];
const LONGEST_BODY = 65_536;

interface Carrier {
  readonly status?: unknown;
  readonly statusCode?: unknown;
  readonly headers?: unknown;
  readonly responseHeaders?: unknown;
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

/** The errors of Cosmos and Google may have it only as their `code`, and Shopify's in their response. MongoDB's own codes come with a `codeName`. */
export function errorStatusOf(error: Fields): number | undefined {
  const code = error.code ?? valueAt(error, 'response.code');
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
  if (typeof get !== 'function') {
    const keys = Object.keys(headers);
    const names = keys.map((name) => name.toLowerCase());
    const read = (name: string): string | undefined => textOf(headers[keys[names.indexOf(name)] ?? name]);
    return Object.assign(read, { names: () => names });
  }
  const names = (): string[] =>
    Symbol.iterator in headers ? Array.from(headers as Iterable<[string]>, ([name]) => name.toLowerCase()) : [];
  return Object.assign((name: string) => textOf(get.call(headers, name)), { names });
}

export function headersOf({ headers, responseHeaders, response, $response }: Carrier): HeaderReader | undefined {
  return readerOf(headers ?? responseHeaders ?? response?.headers ?? $response?.headers);
}

function jsonIn(body: unknown): Fields | undefined {
  if (typeof body !== 'string') return isObject(body) && body.constructor === Object ? body : undefined;
  try {
    // Google sends a list of one error to a call that would have streamed.
    return body.length <= LONGEST_BODY && /^\s*[{[]/.test(body) ? [JSON.parse(body)].flat()[0] : undefined;
  } catch {
    return undefined;
  }
}

/** What the body of an error says. Most services put that under `error`. */
export function complaintOf(carrier: Fields): Fields | undefined {
  // A getter may have effects: node-fetch warns of any use of `data`.
  const bodiesOf = (owner: Fields): unknown[] => BODY_FIELDS.map((key) => Object.hasOwn(owner, key) && owner[key]);
  const bodies = [errorBodies.get(carrier), ...bodiesOf(Object(carrier.response)), ...bodiesOf(carrier)];
  const body = bodies.map(jsonIn).find(isObject);
  return isObject(body?.error) ? body.error : body;
}

/** gRPC's `metadata` stands in for headers. */
export const errorHeadersOf = (error: Carrier): HeaderReader | undefined =>
  headersOf(error) ?? readerOf(error.metadata);
