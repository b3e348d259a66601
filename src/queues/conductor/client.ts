import { z } from 'zod/v4';
import { FlyballError } from '../../support/errors.ts';
import type { Clock } from '../../support/clock.ts';
import type { Connection } from './connection.ts';
import { parseReply, RefusedError, refusesToken, succeeded } from './replies.ts';
import { Tokens } from './tokens.ts';
import { type Reply, type Request, Transport } from './transport.ts';
import type { ConductorTask } from './types.ts';

export interface Queue {
  readonly taskType: string;
  readonly domain: string | undefined;
  readonly workerId: string;
}

export const queueName = ({ taskType, domain }: Pick<Queue, 'taskType' | 'domain'>): string =>
  domain ? `${domain}:${taskType}` : taskType;

/**
 * The wait of a poll that expects tasks. With none, a Redis store may answer before it has looked;
 * with more, a SQL store sits on a partial batch.
 */
export const SHORT_WAIT_MS = 50;
/** Tomcat and nginx refuse a request head over 8 KB, and a token takes up to 2 KB of it. */
const LONGEST_QUERY = 4000;

/** Heartbeats and depths are asked for again after 5 s, and the next must not share the fate of one that hangs. */
const ROUTINE = { channel: 'upkeep', cutOffMs: 4500 } as const;
const UPKEEP = { channel: 'upkeep' } as const;

/** What a server, or a gateway before it, answers for a route that it does not have. */
const NO_SUCH_ROUTE = new Set([404, 405, 410, 501]);

type Route = Pick<Request, 'channel' | 'waitMs' | 'cutOffMs'>;

const TASKS = z.array(z.looseObject({ taskId: z.string(), workflowInstanceId: z.string() }));
const TASK_STATE = z.object({ status: z.string(), pollCount: z.number() });
const SIZES = z.record(z.string(), z.number());
const LOCATION = z.object({ uri: z.string().nullish() });
const PAYLOAD = z.record(z.string(), z.unknown());

function sizeQueries(names: readonly string[]): string[] {
  const queries: string[] = [];
  for (const name of names) {
    const parameter = `taskType=${encodeURIComponent(name)}`;
    const last = queries.at(-1);
    if (last === undefined || last.length + parameter.length >= LONGEST_QUERY) queries.push(parameter);
    else queries[queries.length - 1] = `${last}&${parameter}`;
  }
  return queries;
}

/** As in the official SDK, a BigInt is sent as a string. */
export const toJson = (value: unknown): string =>
  JSON.stringify(value, (_key, inner: unknown) => (typeof inner === 'bigint' ? String(inner) : inner));

/** The routes of Conductor's REST API that a worker needs. */
export class ConductorClient {
  readonly #apiUrl: string;
  readonly #transport: Transport;
  readonly #tokens: Tokens;
  #hasSizesRoute = true;

  constructor(connection: Connection, clock: Clock, random: () => number) {
    this.#apiUrl = connection.apiUrl;
    this.#transport = new Transport(connection, clock);
    this.#tokens = new Tokens(connection, this.#transport, clock, random);
  }

  /** Claims tasks. It is never aborted, since the server would claim them all the same. */
  poll(queue: Queue, count: number, waitMs: number): Promise<ConductorTask[]> {
    const channel = waitMs > SHORT_WAIT_MS ? 'longPolls' : 'polls';
    return this.#poll({ channel, waitMs: Math.round(waitMs) }, queue, count);
  }

  /** A poll for no tasks, which keeps this worker among the queue's active pollers. */
  heartbeat(queue: Queue): Promise<ConductorTask[]> {
    return this.#poll(ROUTINE, queue, 0);
  }

  /** Takes JSON. Not through `/tasks/update-v2`, which claims a task that has no slot. Only a renewal may be cut off. */
  async update(body: string, cutOffMs?: number): Promise<void> {
    await this.#call('/tasks', { channel: 'updates', method: 'POST', body, cutOffMs });
  }

  stateOf(taskId: string): Promise<{ status: string; pollCount: number }> {
    return this.#get(UPKEEP, `/tasks/${encodeURIComponent(taskId)}`, TASK_STATE);
  }

  /**
   * `/sizes` is deprecated, but what replaces it costs a request for each queue, and `/all` counts every queue on the
   * server. So it is used for as long as the server has it.
   */
  async sizes(names: readonly string[]): Promise<Record<string, number>> {
    try {
      if (this.#hasSizesRoute) return await this.#sizesByName(names);
    } catch (error) {
      if (!(error instanceof RefusedError && NO_SUCH_ROUTE.has(error.status))) throw error;
    }
    // Only an answer settles it: a proxy whose backend is restarting says 404 to everything.
    const all = await this.#get(ROUTINE, '/tasks/queue/all', SIZES);
    this.#hasSizesRoute = false;
    return all;
  }

  async #sizesByName(names: readonly string[]): Promise<Record<string, number>> {
    const ask = (query: string): Promise<Record<string, number>> =>
      this.#get(ROUTINE, `/tasks/queue/sizes?${query}`, SIZES);
    const chunks = await Promise.all(sizeQueries(names).map(ask));
    return Object.fromEntries(chunks.flatMap((sizes) => Object.entries(sizes)));
  }

  async storedInput(path: string): Promise<Record<string, unknown>> {
    const query = new URLSearchParams({ path, operation: 'READ', payloadType: 'TASK_INPUT' }).toString();
    const { uri } = await this.#get(UPKEEP, `/tasks/externalstoragelocation?${query}`, LOCATION);
    if (!uri || !/^https?:/.test(uri) || !URL.canParse(uri)) {
      const advice = 'Set conductor.external-payload-storage.type on the server, or pass less input';
      throw new FlyballError('FLYBALL_CONDUCTOR_BAD_REPLY', `The server gave no HTTP address for it. ${advice}.`);
    }
    // Only the server itself is shown our token. The address may be signed, so no message quotes it.
    const { origin } = new URL(uri);
    const reply =
      origin === new URL(this.#apiUrl).origin
        ? await this.#authorised({ channel: 'upkeep', method: 'GET', url: uri }, origin)
        : await this.#transport.send({ channel: 'storage', method: 'GET', url: uri });
    if (!succeeded(reply))
      throw new FlyballError('FLYBALL_CONDUCTOR_REFUSED', `The request to ${origin} got status ${reply.status}.`);
    return parseReply(origin, reply, PAYLOAD);
  }

  async hasTaskDef(name: string): Promise<boolean> {
    try {
      await this.#call(`/metadata/taskdefs/${encodeURIComponent(name)}`, { channel: 'upkeep', method: 'GET' });
      return true;
    } catch (error) {
      if (error instanceof RefusedError && error.status === 404) return false;
      throw error;
    }
  }

  /** Creates or replaces. */
  async putTaskDef(definition: object): Promise<void> {
    await this.#call('/metadata/taskdefs', { channel: 'upkeep', method: 'POST', body: toJson([definition]) });
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  async #poll(route: Route, queue: Queue, count: number): Promise<ConductorTask[]> {
    const { waitMs = 0 } = route;
    const query = new URLSearchParams({ workerid: queue.workerId, count: String(count), timeout: String(waitMs) });
    // An empty `domain=` would poll a queue named ":type".
    if (queue.domain) query.set('domain', queue.domain);
    const path = `/tasks/poll/batch/${encodeURIComponent(queue.taskType)}?${query.toString()}`;
    return (await this.#get(route, path, TASKS)) as unknown as ConductorTask[];
  }

  async #get<Shape>(route: Route, path: string, shape: z.ZodType<Shape>): Promise<Shape> {
    const reply = await this.#call(path, { ...route, method: 'GET' });
    return parseReply(this.#describe('GET', path), reply.status === 204 ? { ...reply, text: '[]' } : reply, shape);
  }

  #call(path: string, request: Omit<Request, 'url'>): Promise<Reply> {
    return this.#authorised({ ...request, url: this.#apiUrl + path }, this.#describe(request.method, path));
  }

  #describe(method: string, path: string): string {
    return `${method} ${this.#apiUrl}${path.split('?')[0]}`;
  }

  async #authorised(request: Request, what: string): Promise<Reply> {
    const token = await this.#tokens.current();
    let reply = await this.#transport.send({ ...request, token });
    const fresh = refusesToken(reply) ? await this.#tokens.replace(token) : token;
    if (fresh !== token) reply = await this.#transport.send({ ...request, token: fresh });
    if (succeeded(reply)) return reply;
    throw new RefusedError(what, reply, [token, fresh]);
  }
}
