// SDKs that state a wait in a way of their own.
import { expect, test } from 'vitest';
import { load, reply, serve, verdictOf } from './support.ts';

await load('@shopify/shopify-api/adapters/node');
const [ai, aiOpenAi, genai, discord, shopify, shopifyRuntime] = await Promise.all(
  [
    'ai',
    '@ai-sdk/openai',
    '@google/genai',
    '@discordjs/rest',
    '@shopify/shopify-api',
    '@shopify/shopify-api/runtime',
  ].map((name) => load(name)),
);

const vercel = (maxRetries) => (baseURL) =>
  ai.generateText({ model: aiOpenAi.createOpenAI({ baseURL, apiKey: 'dummy' }).chat('any'), prompt: 'hi', maxRetries });

const gemini = (baseUrl) =>
  new genai.GoogleGenAI({
    apiKey: 'dummy',
    httpOptions: { baseUrl, retryOptions: { attempts: 1 } },
  }).models.generateContent({ model: 'any', contents: 'hi' });

const discordRest = (api) =>
  new discord.REST({ api, rejectOnRateLimit: () => true, retries: 0 }).setToken('dummy').get('/channels/1');

/** Its address is always a shop's, so its `fetch` is replaced with one that goes to the local server. */
const shop = (call) => (url) => {
  shopifyRuntime.setAbstractFetchFunc((_url, init) => fetch(url, init));
  const { clients } = shopify.shopifyApi({
    apiKey: 'dummy',
    apiSecretKey: 'dummy',
    hostName: 'localhost',
    apiVersion: Object.values(shopify.ApiVersion).at(-2),
    isEmbeddedApp: false,
    logger: { level: shopify.LogSeverity.Error },
  });
  return call(clients, { session: { shop: 'shop.invalid', accessToken: 'dummy' } });
};
const shopifyRest = shop(({ Rest }, options) => new Rest(options).get({ path: 'products' }));
const shopifyGraphql = shop(({ Graphql }, options) => new Graphql(options).request('{ shop { name } }'));

const NO = { error: { message: 'no' } };
const RETRY_INFO = { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '2s' };
const OUT_OF_POINTS = {
  errors: [{ message: 'Throttled', extensions: { code: 'THROTTLED' } }],
  extensions: { cost: { requestedQueryCost: 300, throttleStatus: { currentlyAvailable: 100, restoreRate: 100 } } },
};

test.each([
  ['the Vercel AI SDK', vercel(0), reply(429, { 'retry-after': '2' }, NO), 2000],
  ['the same, its own retries used up', vercel(1), reply(429, { 'retry-after-ms': '20' }, NO), 20],
  ['Gemini', gemini, reply(429, {}, { error: { code: 429, message: 'no', details: [RETRY_INFO] } }), 2000],
  // It adds 50 ms of its own.
  ['Discord', discordRest, reply(429, { 'retry-after': '2' }), 2050],
  ["Shopify's REST", shopifyRest, reply(429, { 'retry-after': '2.0' }, { errors: 'no' }), 2000],
  ["Shopify's GraphQL", shopifyGraphql, reply(200, {}, OUT_OF_POINTS), 2000],
])('%s', async (_, call, respond, retryAfterMs) => {
  const url = await serve(respond);
  expect(await verdictOf(() => call(url))).toMatchObject({ outcome: 'throttled', retryAfterMs });
});
