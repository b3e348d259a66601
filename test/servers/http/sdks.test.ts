import { describe, expect, test } from 'vitest';
import { load } from '../../../servers/http-packages.ts';
import { createFetch } from '../../../src/integrations/http/index.ts';
import { serve, textOf } from '../../http/support.ts';

const [{ default: OpenAI }, { default: Anthropic }, { Octokit }] = await Promise.all(
  ['openai', '@anthropic-ai/sdk', '@octokit/core'].map((name) => load(name)),
);

const JSON_TYPE = { 'content-type': 'application/json' };
const PROMPT = { model: 'any', max_tokens: 7, messages: [] };

const MODELS = {
  OpenAI: {
    Client: OpenAI,
    create: (client, body) => client.chat.completions.create(body),
    event: `data: ${JSON.stringify({ choices: [{ delta: { content: 'hi' } }] })}\n\n`,
  },
  Anthropic: {
    Client: Anthropic,
    create: (client, body) => client.messages.create(body),
    event: `event: content_block_delta\ndata: ${JSON.stringify({ type: 'content_block_delta' })}\n\n`,
  },
};

describe.each(Object.keys(MODELS))('as the fetch of %s', (name) => {
  const { Client, create, event } = MODELS[name];

  async function setUp(respond, options) {
    const fetch = createFetch({ concurrency: 1, ...options });
    const client = new Client({ baseURL: await serve(respond), apiKey: 'dummy', maxRetries: 0, fetch });
    return { ask: (more) => create(client, { ...PROMPT, ...more }), limiter: fetch.limiter };
  }

  test('a refused POST is sent again when that is allowed, and perRequest sees its body', async () => {
    const [bodies, asked] = [[], []];
    const respond = async (request, response) => {
      bodies.push(JSON.parse(await textOf(request)));
      response.writeHead(bodies.length < 3 ? 429 : 200, { ...JSON_TYPE, 'retry-after-ms': '5' }).end('{"id":"done"}');
    };
    const perRequest = (_url, { body }) => void asked.push(JSON.parse(body).max_tokens);
    const { ask } = await setUp(respond, { retry: { methods: ['POST'], baseMs: 1 }, perRequest });
    expect(await ask()).toMatchObject({ id: 'done' });
    expect([bodies, asked]).toEqual([[PROMPT, PROMPT, PROMPT], [7]]);
  });

  test("otherwise the SDK's own error comes through", async () => {
    const { ask, limiter } = await setUp((_request, response) => response.writeHead(429, JSON_TYPE).end('{}'), {
      retry: true,
    });
    await expect(ask()).rejects.toBeInstanceOf(Client.RateLimitError);
    expect(limiter.snapshot().outcomes.throttled).toBe(1);
  });

  test('a stream holds its slot until it ends or is left', async () => {
    const responses = [];
    const { ask, limiter } = await setUp((_request, response) => {
      responses.push(response);
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(event);
    });
    const [first, second] = [await ask({ stream: true }), ask({ stream: true }).then((stream) => stream)];
    for await (const _ of first) {
      await expect.poll(() => limiter.snapshot()).toMatchObject({ inFlight: 1, waiting: 1 });
      responses[0].end();
    }
    for await (const _ of await second) break;
    await limiter.idle();
    expect(responses).toHaveLength(2);
  });
});

test("as the fetch of Octokit, it waits out a secondary limit and follows the quota's headers", async () => {
  let seen = 0;
  const baseUrl = await serve((_request, response) => {
    if (++seen === 1) return response.writeHead(403, { ...JSON_TYPE, 'retry-after': '1' }).end('{}');
    const reset = Math.ceil(Date.now() / 1000) + 600;
    const quota = { 'x-ratelimit-limit': 60, 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': reset };
    response.writeHead(200, { ...JSON_TYPE, ...quota }).end('{"login":"octocat"}');
  });
  const fetch = createFetch({ mode: 'enforce', retry: true, maxWaitMs: 30_000 });
  const octokit = new Octokit({ baseUrl, auth: 'dummy', request: { fetch } });
  expect(await octokit.request('GET /user')).toMatchObject({ url: `${baseUrl}/user`, data: { login: 'octocat' } });
  await fetch.limiter.idle();
  await expect(octokit.request('GET /user')).rejects.toMatchObject({ cause: { code: 'FLYBALL_WAIT_TOO_LONG' } });
  expect(seen).toBe(2);
});
