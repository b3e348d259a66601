import { expect, test } from 'vitest';
import { RouteTable } from '../../src/core/quotas/route-table.ts';
import { createFetch } from '../../src/integrations/http/index.ts';
import { createWorld, stillLaw } from '../support/world.ts';

const threeParts = ({ limit, left, reset }) => ({
  'x-ratelimit-limit': limit,
  'x-ratelimit-remaining': left,
  'x-ratelimit-reset': reset,
});

const DIALECTS = {
  GitHub: (name, quota) => ({ ...threeParts(quota), 'x-ratelimit-resource': name }),
  Discord: (name, quota) => ({ ...threeParts(quota), 'x-ratelimit-bucket': name }),
  IETF: (name, { limit, left, reset }) => ({
    ratelimit: `"${name}";r=${left};t=${reset}`,
    'ratelimit-policy': `"${name}";q=${limit};w=60`,
  }),
};

/** A host that allows 30 searches a minute, 5 messages to each channel, and 5,000 other calls. */
function setUp(dialect, options) {
  const { clock, controller } = createWorld();
  const [used, refused, served] = [new Map(), [], []];
  async function send(url) {
    const { pathname } = new URL(url);
    const [, first, id] = pathname.split('/');
    const [name, limit] = { search: ['search', 30], channels: ['messages', 5] }[first] ?? ['core', 5000];
    const window = `${name} ${first === 'channels' ? id : ''} ${Math.floor(clock.time / 60_000)}`;
    const count = used.set(window, (used.get(window) ?? 0) + 1).get(window);
    (count > limit ? refused : served).push([pathname, clock.time]);
    const quota = { limit, left: Math.max(0, limit - count), reset: Math.ceil(60 - (clock.time % 60_000) / 1000) };
    await clock.sleep(50);
    return new Response(null, { status: count > limit ? 429 : 200, headers: DIALECTS[dialect](name, quota) });
  }
  const fetch = createFetch({ controller, mode: 'enforce', law: stillLaw, concurrency: 8, fetch: send, ...options });
  const get = (path, init) => fetch(`http://api.invalid${path}`, init).catch((error) => error);
  const getMany = (count, pathOf) => Promise.all(Array.from({ length: count }, (_, index) => get(pathOf(index))));
  const minutesOf = (prefix) =>
    served.filter(([path]) => path.startsWith(prefix)).map(([, at]) => Math.floor(at / 60_000));
  const snapshot = () => fetch.limiter.keySnapshot('http://api.invalid');
  return { clock, get, getMany, minutesOf, refused, used, snapshot, limiter: fetch.limiter };
}

test.each(Object.keys(DIALECTS))('%s: searches wait for their quota, and other calls go past them', async (dialect) => {
  const { clock, getMany, minutesOf, refused, snapshot } = setUp(dialect);
  void getMany(70, (index) => `/search/issues?q=${index}`);
  await clock.advance(1000);
  expect(snapshot()).toMatchObject({ waiting: 40, boundBy: 'quota' });
  void getMany(100, (index) => `/repos/owner${index}/name`);
  await clock.advance(130_000);
  expect(minutesOf('/repos')).toEqual(Array(100).fill(0));
  expect([minutesOf('/search'), refused]).toEqual([
    [...Array(30).fill(0), ...Array(30).fill(1), ...Array(10).fill(2)],
    [],
  ]);
});

test("each of Discord's channels has the quota of its bucket", async () => {
  const { clock, getMany, minutesOf, refused } = setUp('Discord', { concurrency: 1 });
  for (const channel of [1, 2]) void getMany(6, () => `/channels/${channel}/messages`);
  await clock.advance(70_000);
  for (const channel of [1, 2]) expect(minutesOf(`/channels/${channel}`)).toEqual([0, 0, 0, 0, 0, 1]);
  expect(refused).toEqual([]);
});

test('a refusal by the quota of one route holds up no other', async () => {
  const { clock, get, minutesOf, refused, used } = setUp('GitHub', { retry: true });
  await Promise.all([get('/search/issues'), clock.advance(100)]);
  used.set('search  0', 30);
  void get('/search/issues');
  await clock.advance(100);
  void get('/user');
  await clock.advance(70_000);
  expect([refused.length, minutesOf('/user'), minutesOf('/search')]).toEqual([1, [0], [0, 1]]);
});

test('a request that is set aside still obeys its signal, maxWaitMs, maxWaiting and a close', async () => {
  const perRequest = ({ search }) => (search ? { maxWaitMs: 5000 } : undefined);
  const { clock, get, getMany, limiter } = setUp('GitHub', { concurrency: 1, maxWaiting: 30, perRequest });
  await Promise.all([getMany(30, () => '/search/issues'), clock.advance(2000)]);
  const stop = new AbortController();
  const aborted = get('/search/issues', { signal: stop.signal });
  stop.abort();
  expect([(await aborted).name, (await get('/search/issues?soon')).code]).toEqual([
    'AbortError',
    'FLYBALL_WAIT_TOO_LONG',
  ]);
  const rest = getMany(31, () => '/search/issues');
  await Promise.all([limiter.close({ timeoutMs: 100 }), clock.advance(100)]);
  expect((await rest).map(({ code }) => code)).toEqual([...Array(30).fill('FLYBALL_CLOSED'), 'FLYBALL_QUEUE_FULL']);
  expect(clock.keepingAlive).toBe(0);
});

test('two routes that agree speak for their common start, and the oldest are forgotten', () => {
  const routes = new RouteTable();
  const find = (...paths) => paths.map((path) => routes.find(`GET /v3${path}`));
  routes.learn('GET /v3/search/issues', 'search');
  expect(find('/search/issues', '/search/code', '/repos/a')).toEqual(['search', undefined, undefined]);
  for (const owner of ['a', 'b']) routes.learn(`GET /v3/repos/${owner}`, 'core');
  expect(find('/search/issues', '/repos/c/d', '/users')).toEqual(['search', 'core', undefined]);
  for (let owner = 0; owner < 1000; owner++) routes.learn(`GET /v3/repos/${owner}`, 'core');
  expect(find('/search/issues', '/repos/c')).toEqual([undefined, 'core']);
});
