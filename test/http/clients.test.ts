import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import { Agent, interceptors, Pool, request, fetch as undiciFetch } from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createFetch, limitRequests } from '../../src/integrations/http/index.ts';
import { createWorld, stillLaw } from '../support/world.ts';
import { deadUrl, serve, textOf } from './support.ts';

const poll = (read) => expect.poll(read, { interval: 2, timeout: 10_000 });

function agentWith(...all) {
  const agent = new Agent();
  onTestFinished(() => agent.destroy());
  return agent.compose(...all);
}

const CLIENTS = {
  createFetch(options) {
    const fetch = createFetch(options);
    return { fetch, limiter: fetch.limiter };
  },
  limitRequests(options) {
    const limit = limitRequests(options);
    const dispatcher = agentWith(limit);
    return { fetch: (url, init) => undiciFetch(url, { ...init, dispatcher }), limiter: limit.limiter };
  },
};

const causeOf = (error) => error.cause ?? error;

describe.each(Object.keys(CLIENTS))('%s', (kind) => {
  function setUp(options = {}) {
    const { clock, controller } = createWorld();
    const { fetch, limiter } = CLIENTS[kind]({ controller, concurrency: 1, ...options });
    /** Moves the clock through each retry delay until the request has its answer. */
    async function throughRetries(promise) {
      let isSettled = false;
      const done = () => (isSettled = true);
      promise.then(done, done);
      while (!isSettled) await clock.advance(limiter.snapshot().retrying > 0 ? 100 : 0);
      return promise;
    }
    return { clock, fetch, limiter, throughRetries, inFlight: () => limiter.snapshot().inFlight };
  }

  async function serveOpenBodies(first = 'start') {
    const responses = [];
    const url = await serve((_request, response) => responses.push(response) && response.write(first));
    return { url, responses };
  }

  test('gives the response that fetch gives', async () => {
    const url = await serve((request, response) => {
      if (request.url === '/old') return response.writeHead(302, { location: '/new' }).end();
      if (request.url === '/empty') return response.writeHead(204).end();
      const headers = { 'set-cookie': ['a=1', 'b=2'], 'content-encoding': 'gzip', 'content-type': 'text/plain' };
      response.writeHead(request.url === '/odd' ? 999 : 200, 'Fine', headers).end(gzipSync('x'.repeat(300_000)));
    });
    const { fetch, limiter } = setUp();
    const response = await fetch(`${url}/old`);
    const copy = response.clone();
    for (const each of [response, copy]) {
      expect([each.url, each.redirected, each.ok, each.statusText]).toEqual([`${url}/new`, true, true, 'Fine']);
      expect(each.headers.getSetCookie()).toEqual(['a=1', 'b=2']);
    }
    expect([(await response.text()).length, (await copy.blob()).type]).toEqual([300_000, 'text/plain']);
    expect([(await fetch(`${url}/empty`)).body, (await fetch(url, { method: 'HEAD' })).body]).toEqual([null, null]);
    const odd = await fetch(`${url}/odd`);
    expect([odd.status, (await odd.text()).length]).toEqual([999, 300_000]);
    await expect(fetch('nonsense')).rejects.toThrow(TypeError);
    await limiter.idle();
  });

  test.each(['ends', 'is cancelled', 'fails', 'is aborted'])('holds the slot until the body %s', async (how) => {
    const { url, responses } = await serveOpenBodies();
    const { fetch, limiter, clock, inFlight } = setUp({ retry: true });
    const stop = new AbortController();
    const reader = (await fetch(url, { signal: stop.signal })).body.getReader();
    await reader.read();
    const next = reader.read().then(
      ({ done }) => done,
      () => 'error',
    );
    await clock.advance(10_000);
    expect(inFlight()).toBe(1);
    if (how === 'ends') responses[0].end();
    else if (how === 'fails') responses[0].destroy();
    else if (how === 'is aborted') stop.abort();
    else await reader.cancel();
    await limiter.idle();
    expect(await next).toBe(how === 'fails' || how === 'is aborted' ? 'error' : true);
    expect([responses.length, limiter.snapshot().outcomes.overload]).toEqual([1, how === 'fails' ? 1 : 0]);
  });

  test('small bodies that nobody reads free their slots, with no time passing', async () => {
    const url = await serve((_request, response) => response.end('small'));
    const { fetch } = setUp();
    const responses = await Promise.all([1, 2, 3].map(() => fetch(url)));
    expect(await Promise.all(responses.map((response) => response.text()))).toEqual(['small', 'small', 'small']);
  });

  test.each([false, true])(
    'a large body left unread frees its slot, and can still be read (begun: %s)',
    async (begun) => {
      const { url, responses } = await serveOpenBodies(Buffer.alloc(4e6));
      const { fetch, clock, inFlight } = setUp();
      const response = await fetch(url);
      let reader = begun ? response.body.getReader() : undefined;
      let bytes = (await reader?.read())?.value.length ?? 0;
      await poll(() => clock.advance(1000).then(inFlight)).toBe(0);
      responses[0].end();
      reader ??= response.body.getReader();
      for (let step = await reader.read(); !step.done; step = await reader.read()) bytes += step.value.length;
      expect(bytes).toBe(4e6);
    },
  );

  test('each origin has its own lane, and a request that waits can be aborted', async () => {
    const [silent, healthy] = [await serve(() => {}), await serve((_request, response) => response.end('ok'))];
    const { fetch, limiter } = setUp();
    const stop = new AbortController();
    const stuck = [fetch(silent), fetch(silent, { signal: stop.signal })].map((each) => each.catch(({ name }) => name));
    expect(await (await fetch(healthy)).text()).toBe('ok');
    expect(limiter.keySnapshot(silent)).toMatchObject({ inFlight: 1, waiting: 1 });
    stop.abort();
    expect(await stuck[1]).toBe('AbortError');
    expect(limiter.snapshot().waiting).toBe(0);
  });

  test('timeoutMs ends a silent attempt, and the next one answers', async () => {
    let seen = 0;
    const url = await serve((_request, response) => ++seen > 1 && response.end('late'));
    const { fetch, clock, throughRetries } = setUp({ timeoutMs: 5000, retry: true });
    const answer = fetch(url);
    await poll(() => seen).toBe(1);
    await clock.advance(5000);
    expect(await (await throughRetries(answer)).text()).toBe('late');
  });

  const stream = () => ({ body: new Blob(['data']).stream(), duplex: 'half' });
  test.each([
    ['a GET', {}, true, 3],
    ['a POST', { method: 'POST' }, true, 1],
    ['a POST that is allowed', { method: 'POST' }, { methods: ['post'] }, 3],
    ['a POST with an idempotency key', { method: 'POST', headers: { 'Idempotency-Key': 'k' } }, true, 3],
    ['a PUT of a stream', { method: 'PUT', ...stream() }, true, 1],
    ['a GET with no retry', {}, false, 1],
  ])('%s that is refused twice', async (_name, init, retry, attempts) => {
    let seen = 0;
    const url = await serve((_request, response) => response.writeHead(++seen < 3 ? 503 : 200).end(`answer ${seen}`));
    const { fetch, throughRetries } = setUp({ retry });
    const response = await throughRetries(fetch(url, init));
    expect([seen, await response.text()]).toEqual([attempts, `answer ${attempts}`]);
  });

  test('the last refusal is the answer, and the last error is thrown', async () => {
    const url = await serve((_request, response) => response.writeHead(429, { 'retry-after': '2' }).end('slow down'));
    const { fetch, clock, throughRetries } = setUp({ retry: { attempts: 2 } });
    const response = await throughRetries(fetch(url));
    expect([response.status, await response.text(), clock.now() >= 2000]).toEqual([429, 'slow down', true]);
    expect(await throughRetries(fetch(await deadUrl())).catch(causeOf)).toMatchObject({ code: 'ECONNREFUSED' });
  });

  const secondary = { message: 'You have exceeded a secondary rate limit.' };
  const gemini = { error: { details: [{ '@type': 'QuotaFailure' }, { retryDelay: '34s' }] } };
  test.each([
    ["GitHub's secondary limit", 403, secondary, 60_000],
    ['the same as a 429', 429, secondary, 60_000],
    ["Gemini's retryDelay", 429, gemini, 34_000],
    ["OpenAI's lack of credit", 429, { error: { code: 'insufficient_quota' } }, undefined],
    ['a plain 403', 403, { message: 'No.' }, undefined],
  ])('reads %s in the body, and leaves that whole', async (_, status, body, waitMs) => {
    const times = [];
    const classify = vi.fn();
    const { fetch, clock, throughRetries } = setUp({ retry: { attempts: 2 }, giveUpAfterMs: Infinity, classify });
    const url = await serve((_request, response) => {
      times.push(clock.now());
      response.writeHead(status, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(body)));
    });
    expect(await (await throughRetries(fetch(url))).json()).toEqual(body);
    expect(times.map((time) => 1000 * Math.floor(time / 1000))).toEqual(waitMs ? [0, waitMs] : [0]);
    expect(classify.mock.lastCall[0].errorBody).toBe(JSON.stringify(body));
  });

  test('a refusal whose body stalls is tried again, and its connection closed', async () => {
    const closes = [];
    const url = await serve((_request, response) => {
      if (closes.length > 0) return response.end('ok');
      closes.push(once(response, 'close'));
      response.writeHead(503).write('wait');
    });
    const { fetch } = CLIENTS[kind]({ retry: { baseMs: 1 } });
    expect(await (await fetch(url)).text()).toBe('ok');
    await Promise.all(closes);
  });

  test('follows quota headers', async () => {
    const headers = { 'x-ratelimit-limit': '9', 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '10' };
    const url = await serve((_request, response) => response.writeHead(200, headers).end('ok'));
    const { fetch, limiter } = setUp({ mode: 'enforce', law: stillLaw, maxWaitMs: 1000 });
    await (await fetch(url)).text();
    await limiter.idle();
    expect(await fetch(url).catch(causeOf)).toMatchObject({ code: 'FLYBALL_WAIT_TOO_LONG' });
  });

  test('perRequest gives a key and a cost', async () => {
    const url = await serve((_request, response) => response.end());
    const quotas = [{ limit: 10, perMs: 1000, unit: 'tokens' }];
    const { fetch, limiter } = setUp({ quotas, perRequest: () => ({ key: 'model', cost: { tokens: 11 } }) });
    expect(await fetch(url).catch(causeOf)).toMatchObject({ code: 'FLYBALL_COST_TOO_HIGH' });
    expect(limiter.keySnapshot('model')).toBeDefined();
  });
});

describe('createFetch alone', () => {
  const echo = () =>
    serve(async (request, response) =>
      response.end(`${request.method} ${request.url} ${request.headers.n} ${await textOf(request)}`),
    );

  test('takes a Request, and is not misled by objects that the caller reuses', async () => {
    const base = await echo();
    const fetch = createFetch({ concurrency: 1 });
    const [url, headers] = [new URL(base), { n: '' }];
    const answers = ['1', '2'].map((n) =>
      fetch(Object.assign(url, { pathname: n }), { headers: Object.assign(headers, { n }) }),
    );
    const post = () => new Request(base, { method: 'POST', body: 'text', headers: { n: '3' } });
    answers.push(fetch(post()), fetch(`${base}/4`, post()));
    const texts = await Promise.all(answers.map(async (answer) => (await answer).text()));
    expect(texts).toEqual(['GET /1 1 ', 'GET /2 2 ', 'POST / 3 text', 'POST /4 3 text']);
  });

  test('reads the fields that an init inherits', async () => {
    const init = Object.create({ method: 'POST', body: 'text', headers: { n: '1' } });
    expect(await (await createFetch()(await echo(), init)).text()).toBe('POST / 1 text');
  });

  test("sends a Request's headers as they were at the call", async () => {
    const [request, fetch] = [new Request(await echo()), createFetch({ concurrency: 1 })];
    const answers = ['1', '2', '3'].map((n) => request.headers.set('n', n) ?? fetch(request));
    const texts = await Promise.all(answers.map(async (answer) => (await answer).text()));
    expect(texts).toEqual(['GET / 1 ', 'GET / 2 ', 'GET / 3 ']);
  });

  test('sends a body as it was at the call, though the caller reuses it', async () => {
    const base = await echo();
    const fetch = createFetch({ concurrency: 1 });
    const [params, form, bytes] = [new URLSearchParams(), new FormData(), new Uint8Array(3)];
    const answers = ['1', '2'].flatMap((n) => {
      params.set('n', n);
      form.set('n', new File([`file ${n}`], 'name.txt'));
      bytes.fill(n.charCodeAt(0));
      return [params, form, bytes.subarray(1), bytes.buffer].map((body) => fetch(base, { method: 'POST', body }));
    });
    bytes.fill(0);
    const texts = await Promise.all(answers.map(async (answer) => (await answer).text()));
    const sent = (n) => [`n=${n}$`, `name.txt[^]*file ${n}`, ` ${n}{2}$`, ` ${n}{3}$`];
    expect(texts).toEqual(['1', '2'].flatMap(sent).map((pattern) => expect.stringMatching(pattern)));
  });

  test('sends a body again, but not the body of a Request', async () => {
    const bodies = [];
    const url = await serve(
      async (request, response) => bodies.push(await textOf(request)) && response.writeHead(503).end(),
    );
    const fetch = createFetch({ retry: { attempts: 2, baseMs: 1 } });
    await fetch(url, { method: 'PUT', body: new URLSearchParams({ a: '1' }) });
    await fetch(new Request(url, { method: 'PUT', body: 'once' }));
    expect(bodies).toEqual(['a=1', 'a=1', 'once']);
  });

  test('an endless body that nobody reads frees its slot, and its signal still ends it', async () => {
    const closes = [];
    const url = await serve((_request, response) => response.write('tick') && closes.push(once(response, 'close')));
    const { clock, controller } = createWorld();
    const fetch = createFetch({ controller });
    const stop = new AbortController();
    const response = await fetch(url, { signal: stop.signal });
    await clock.advance(1000);
    expect(fetch.limiter.snapshot().inFlight).toBe(0);
    stop.abort();
    await Promise.all(closes);
    await expect(response.text()).rejects.toMatchObject({ name: 'AbortError' });
  });

  test('names a bad option', () => {
    expect(() => createFetch({ retry: { methods: 'POST' } })).toThrow(/methods must be a list/);
    expect(() => createFetch({ retries: 3 })).toThrow(/has no option 'retries'/);
  });
});

describe('limitRequests alone', () => {
  test('closing a wrapped dispatcher finishes the requests that wait, and refuses later ones', async () => {
    const url = await serve((_request, response) => response.end('ok'));
    const dispatcher = limitRequests({ concurrency: 1 }).wrap(new Agent());
    const send = () =>
      request(url, { dispatcher }).then(
        ({ body }) => body.text(),
        ({ name }) => name,
      );
    const answers = await Promise.all([send(), send(), send(), dispatcher.close(), send()]);
    expect(answers).toEqual(['ok', 'ok', 'ok', null, 'ClientDestroyedError']);
  });

  test("works under undici's request, a Pool, the redirect interceptor and the global fetch", async () => {
    let refusals = 1;
    const url = await serve(async (incoming, response) => {
      const body = await textOf(incoming);
      if (incoming.url === '/old') return response.writeHead(307, { location: '/new' }).end();
      response.writeHead(refusals-- > 0 ? 503 : 200).end(`${incoming.url} ${body}`);
    });
    const limit = limitRequests({ concurrency: 1, retry: { baseMs: 1 } });
    const redirect = interceptors.redirect({ maxRedirections: 2 });
    for (const dispatcher of [agentWith(limit, redirect), agentWith(redirect, limit)]) {
      const { body, context } = await request(`${url}/old`, { dispatcher, method: 'PUT', body: 'data' });
      expect([await body.text(), context.history.length]).toEqual(['/new data', 2]);
    }
    const pool = new Pool(url);
    expect(await (await pool.compose(limit).request({ path: '/pool', method: 'GET' })).body.text()).toBe('/pool ');
    await pool.close();
    expect(await (await fetch(url, { dispatcher: agentWith(limit) })).text()).toBe('/ ');
  });
});

test.each([
  ['an object', {}, (headers, n) => (headers.n = n)],
  ['a list', ['n', ''], (headers, n) => (headers[1] = n)],
  ['a map', new Map(), (headers, n) => headers.set('n', n)],
])('limitRequests sends the query and the headers of %s as they were at the call', async (_, headers, set) => {
  const url = await serve((incoming, response) => response.end(`${incoming.url} ${incoming.headers.n}`));
  const dispatcher = agentWith(limitRequests({ concurrency: 1 }));
  const query = {};
  const answers = ['1', '2', '3'].map((n) => {
    set(headers, (query.q = n));
    return request(url, { dispatcher, headers, query }).then(({ body }) => body.text());
  });
  expect(await Promise.all(answers)).toEqual(['/?q=1 1', '/?q=2 2', '/?q=3 3']);
});
