import { expect, test } from 'vitest';
import { createFetch, shedLoad } from '../../src/integrations/http/index.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { createWorld, httpError, never } from '../support/world.ts';
import { serve } from '../http/support.ts';
import { setUp } from '../worker/support.ts';

/** It rejects, so that a promise left unhandled fails the run too. */
const late = () => Promise.reject(new Error('too late'));
const naming = (name) => ({ message: expect.stringMatching(new RegExp(`${name} must answer at once.*not async`)) });
const quotas = [{ limit: 10, perMs: 1000, unit: 'tokens' }];

test('cost, key and perRequest fail their call', async () => {
  const { controller, limiter } = createWorld();
  const calls = {
    cost: () => limiter({ quotas }).map([1], never, { cost: late }).next(),
    key: () => createKeyedLimiter({ controller }).map([1], never, { key: late }).next(),
    perRequest: () => createFetch({ controller, fetch: never, perRequest: late })('http://127.0.0.1'),
  };
  for (const [name, call] of Object.entries(calls)) await expect(call()).rejects.toMatchObject(naming(name));
});

test("a worker's cost fails its job", async () => {
  const { clock, queue, start } = setUp();
  const source = queue().add();
  start(source, { quotas, cost: late });
  await clock.advance(100);
  expect(source.reports).toMatchObject([{ result: { error: naming('cost') } }]);
});

test('configureLane fails the creation of a lane', () => {
  expect(() => createWorld({ configureLane: late }).limiter()).toThrow(/configureLane must answer at once/);
});

test.each([
  ['classify', {}, { classify: late }],
  ['sampler', { sampler: late }, { mode: 'enforce' }],
  ['usage', {}, { concurrency: 1, pool: linkPool({ size: 10, usage: late }) }],
])('%s gives a warning', async (name, controllerOptions, options) => {
  const { clock, limiter, warnings } = createWorld(controllerOptions);
  void limiter(options).run(() => clock.sleep(20_000));
  await clock.advance(20_000);
  expect(warnings).toContainEqual(expect.objectContaining(naming(name)));
});

test.each([
  ['isFinal', { report: late }],
  ['mayRerun', { handBack: async () => {} }],
  ['queuedAt', {}],
  ['renewEveryMs', { renew: async () => {} }],
])("a source's %s gives a warning", async (name, members) => {
  const { clock, queue, start, warnings } = setUp();
  start(queue({ ...members, [name]: late }).add(3), {
    outageGraceMs: 1000,
    handler: () => Promise.reject(httpError(503)),
  });
  await clock.advance(100);
  expect(warnings).toContainEqual(expect.objectContaining(naming(name)));
});

test.each(['attachInbox', 'cutOff'])("a source's %s may be async, and warns only if it fails", async (name) => {
  const { queue, start, finish, warnings } = setUp();
  await finish(start(queue({ [name]: async () => {} })).close());
  expect(warnings).toEqual([]);
  await finish(start(queue({ [name]: late })).close());
  expect(warnings).toMatchObject([{ code: 'FLYBALL_SOURCE_FAILED', message: expect.stringContaining('too late') }]);
});

test.each(['priority', 'tenant', 'skip'])("shedLoad's %s gives a warning, and the guard still guards", async (name) => {
  const { controller, warnings } = createWorld();
  const guard = shedLoad({ controller, [name]: late });
  const url = await serve((request, response) => guard(request, response, () => response.end('served')));
  expect(await (await fetch(url)).text()).toBe('served');
  expect([warnings, guard.limiter.snapshot().outcomes]).toMatchObject([[naming(name)], { success: 1 }]);
});
