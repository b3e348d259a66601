import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { FakeEngine, queueOf, refusal } from './fake-engine.ts';

const LONGEST_HEAD = 8192;

/** Conductor's REST API on a loopback port, with time from the given clock. */
export class FakeServer {
  /** `{ method, path, query, headers, body, at }` for each request. */
  requests = [];
  /** Requests that wait for the clock, not for the network. */
  held = 0;
  /** May answer a request first, with `{ status, body }`, or change it. */
  intercept = undefined;
  /** Where stored payloads are served; without it the server names no address for them. */
  payloadUrl = undefined;
  #server;
  #port = 0;
  #life = 0;

  /** A `sql` store holds a partial batch until the poll's timeout; `redis` returns it at once. */
  constructor(clock, { store = 'sql', tls } = {}) {
    Object.assign(this, { clock, store, scheme: tls ? 'https' : 'http', engine: new FakeEngine(clock) });
    const listener = (request, response) => void this.#serve(request, response);
    this.#server = tls ? createTlsServer(tls, listener) : createServer(listener);
    this.#server.keepAliveTimeout = 60_000;
  }

  get url() {
    return `${this.scheme}://127.0.0.1:${this.#port}`;
  }

  async start() {
    await once(this.#server.listen(this.#port, '127.0.0.1'), 'listening');
    this.#port = this.#server.address().port;
    return this;
  }

  /** As a crash: connections drop, and the data stays. */
  async kill() {
    this.#life++;
    this.held = 0;
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  async hold(ms) {
    const life = this.#life;
    this.held++;
    await new Promise((resolve) => this.clock.after(ms, resolve, true));
    if (life !== this.#life) throw new Error('The server is gone.');
    this.held--;
  }

  /** Never answers; the client has to give up. */
  async hang({ closed }) {
    const life = this.#life;
    this.held++;
    await closed;
    if (life === this.#life) this.held--;
    return { status: 504 };
  }

  requestsTo(path) {
    return this.requests.filter((request) => request.path.includes(path));
  }

  async #serve(incoming, response) {
    const { method, headers, url } = incoming;
    const { pathname: path, searchParams: query } = new URL(url, this.url);
    const sent = await text(incoming).catch(() => '');
    const request = { method, path, query, headers, body: sent ? JSON.parse(sent) : undefined, at: this.clock.now() };
    request.closed = once(response, 'close');
    this.requests.push(request);
    let reply;
    try {
      if (url.length + JSON.stringify(headers).length > LONGEST_HEAD) reply = { status: 400, body: '<html>' };
      reply ??= (await this.intercept?.(request)) ?? { body: await this.#route(request) };
    } catch ({ status = 500, message }) {
      reply = { status, body: { status, message, retryable: false } };
    }
    const { status = 200, body = '' } = reply;
    response.writeHead(status, { 'content-type': typeof body === 'string' ? 'text/plain' : 'application/json' });
    response.end(typeof body === 'string' ? body : JSON.stringify(body));
  }

  #route({ method, path, query, body }) {
    const { engine } = this;
    const found = (value) => value ?? Promise.reject(refusal(404, `No such thing as ${path}`));
    const routes = {
      'POST /metadata/taskdefs': () => body.forEach((each) => engine.taskDefs.set(each.name, each)),
      'GET /metadata/taskdefs/*': (name) => found(engine.taskDefs.get(name)),
      'PUT /metadata/workflow': () => ({
        bulkSuccessfulResults: body.map((each) => (engine.workflowDefs.set(each.name, each), each.name)),
      }),
      'POST /workflow': () => engine.start(body),
      'PUT /workflow/decide/*': (id) => engine.decide(id),
      'GET /workflow/*': (id) => found(engine.workflows.get(id)),
      'POST /tasks': () => engine.update(body) ?? body.taskId,
      'GET /tasks/poll/batch/*': (taskType) => this.#poll(taskType, query),
      'GET /tasks/queue/sizes': () => Object.fromEntries(query.getAll('taskType').map((q) => [q, engine.size(q)])),
      'GET /tasks/queue/polldata': () =>
        [...engine.polls.values()].filter((p) => p.queueName === query.get('taskType')),
      'GET /tasks/externalstoragelocation': () => ({ uri: this.payloadUrl && this.payloadUrl + query.get('path') }),
      'GET /external/*': (name) => found(engine.payloads.get(name)),
      'GET /tasks/*/log': (id) => engine.logs.get(id) ?? [],
      'GET /tasks/*': (id) => found(engine.tasks.get(id)),
    };
    for (const [route, answer] of Object.entries(routes)) {
      const match = new RegExp(`^${route.replace(' ', ' /api').replace('*', '([^/]+)')}$`).exec(`${method} ${path}`);
      if (match) return answer(decodeURIComponent(match[1]));
    }
    return found(undefined);
  }

  async #poll(taskType, query) {
    const [count, timeout] = [Number(query.get('count') ?? 1), Number(query.get('timeout') ?? 100)];
    if (timeout > 5000) throw refusal(400, 'Long Poll Timeout value cannot be more than 5 seconds');
    const domain = query.get('domain') ?? undefined;
    const enough = this.store === 'sql' ? count : Math.min(count, 1);
    for (let left = timeout; left > 0 && this.engine.ready(queueOf(taskType, domain)).length < enough; left -= 100) {
      await this.hold(Math.min(left, 100));
    }
    return this.engine.claim(taskType, domain, query.get('workerid'), count);
  }
}
