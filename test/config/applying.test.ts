import fc from 'fast-check';
import { expect, test } from 'vitest';
import { resolveLaneSettings } from '../../src/core/lane/options.ts';
import { applyConfig, loadConfig } from '../../src/integrations/config/index.ts';
import { overlay } from '../../src/integrations/config/overlay.ts';
import { createController, createLimiter } from '../../src/index.ts';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { FakePool, setUp } from '../pool/support.ts';
import { fileOf, MINIMAL } from './support.ts';

function configured(content, own = {}) {
  const config = loadConfig(fileOf(content));
  return { config, ...setUp((options) => createController(config.configure({ ...options, ...own }))) };
}

test("a lane's section wins over [worker], which wins over code, which fills the gaps", () => {
  const { limiter, said } = configured(
    '[worker]\nmax_concurrent_tasks = 12\n[lane.Mail.eu:send]\nconcurrency = 30\nmode = observe',
  );
  expect(limiter({ name: 'Mail.eu:send', concurrency: 2, mode: 'fixed' }).snapshot()).toMatchObject({
    limit: 30,
    mode: 'observe',
  });
  expect(limiter({ concurrency: 99 }).snapshot()).toMatchObject({ limit: 12, mode: 'fixed' });
  expect(limiter({ mode: 'enforce', minConcurrency: 20 }).snapshot()).toMatchObject({ limit: 12, mode: 'enforce' });
  expect(said('FLYBALL_OPTION_IGNORED')).toEqual([]);
});

test('quotas are written in words', () => {
  const quotasOf = (text) => {
    const { configureLane } = loadConfig(fileOf(`[lane.model]\nquotas = ${text}`)).configure({});
    return configureLane('model', {}).quotas;
  };
  expect(quotasOf('500 requests per minute, 9000 inputTokens per 10 Seconds, 5 per day')).toEqual([
    { limit: 500, perMs: 60_000 },
    { limit: 9000, perMs: 10_000, unit: 'inputTokens' },
    { limit: 5, perMs: 86_400_000 },
  ]);
  expect(quotasOf('9 tokens per minute bucket')).toEqual([
    { limit: 9, perMs: 60_000, unit: 'tokens', shape: 'bucket' },
  ]);
  for (const text of ['500', '200,000 tokens per minute', '0 per hour']) {
    expect(() => quotasOf(text)).toThrow('must be a list such as: 500 per minute');
  }
});

test('the file wins over the options of a controller, and its own configureLane still runs', () => {
  const configureLane = (_name, options) => ({ ...options, concurrency: 3, mode: 'enforce' });
  const { config, limiter } = configured('[worker]\nmode = fixed\n[controller]\ncpu_target = 0.5', { configureLane });
  expect(limiter().snapshot()).toMatchObject({ limit: 3, mode: 'fixed' });
  expect(config.configure({ cpuTarget: 0.9, tickMs: 7 })).toMatchObject({ cpuTarget: 0.5, tickMs: 7 });
});

test("a controller's number from code gives way where the file's contradicts it", () => {
  const { controller } = configured('[controller]\nmax_capacity = 2', { minCapacity: 8 });
  expect(controller.snapshot().capacity).toBe(2);
});

test('a higher ceiling in the file does not make an enforce lane start there', () => {
  const { limiter } = configured('[worker]\nmode = enforce\nmax_concurrent_tasks = 200');
  expect([limiter({ concurrency: 16 }), limiter()].map((lane) => lane.snapshot().limit)).toEqual([16, 200]);
});

test('layers that each agree with themselves never contradict each other, and the top one holds', () => {
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
  const layer = fc
    .tuple(
      fc.array(fc.integer({ min: 1, max: 2000 }), { minLength: 3, maxLength: 3 }),
      fc.array(fc.boolean(), { minLength: 3, maxLength: 3 }),
      maybe(fc.constantFrom('fixed', 'observe', 'enforce')),
    )
    .map(([numbers, set, mode]) => [
      ...numbers.sort((a, b) => a - b).map((value, at) => (set[at] ? value : undefined)),
      mode,
    ]);
  const section = layer.map(([minConcurrentTasks, concurrency, maxConcurrentTasks, mode]) => ({
    minConcurrentTasks,
    concurrency,
    maxConcurrentTasks,
    mode,
  }));
  const property = fc.property(
    layer,
    section,
    section,
    ([minConcurrency, concurrency, maxConcurrency, mode], worker, own) => {
      const options = overlay({ minConcurrency, concurrency, maxConcurrency, mode }, worker, own);
      const lane = resolveLaneSettings('lane', options, () => {});
      const limit = lane.mode === 'enforce' ? undefined : own.maxConcurrentTasks;
      expect(lane.concurrency).toBe(own.concurrency ?? limit ?? lane.concurrency);
      expect(lane.min).toBe(own.minConcurrentTasks ?? lane.min);
      if (lane.mode !== 'fixed') expect(lane.max).toBe(own.maxConcurrentTasks ?? lane.max);
    },
  );
  fc.assert(property, { seed: 6, numRuns: 2000 });
});

test('a section is matched exactly if it can be, and otherwise in any letter case', () => {
  const { limiter } = configured('[lane.a]\nconcurrency = 1\n[lane.A]\nconcurrency = 2\n[LANE.MAIL]\nconcurrency = 3');
  expect(['a', 'A', 'Mail'].map((name) => limiter({ name }).snapshot().limit)).toEqual([1, 2, 3]);
});

test("the file's margin and connections apply to a link made in code", () => {
  const { config, limiter } = configured(
    '[database]\npool_max_size = 50\n[worker]\npool_safety_margin = 20\nconnections_per_task = 3',
  );
  const lane = limiter({ pool: linkPool(new FakePool(config.poolSize), { name: 'main', safetyMargin: 25 }) });
  expect(lane.snapshot()).toMatchObject({ limit: 10, pool: { name: 'main', safetyMargin: 20 } });
  expect(config.warnings()).toEqual([]);
});

test('a lane that the file takes to be off the pool keeps its link, and the margin', () => {
  const { limiter } = configured('[worker]\npool_safety_margin = 20\nconnections_per_task = 0');
  const lane = limiter({ pool: linkPool(new FakePool(50), { connectionsPerTask: 3 }) });
  expect(lane.snapshot()).toMatchObject({ limit: 10, pool: { safetyMargin: 20 } });
});

test('the live pool has the last word', () => {
  const { config, limiter } = configured(MINIMAL);
  expect(config.warnings()[0].message).toMatch(/no lane is linked/);
  expect(() => limiter({ pool: linkPool(new FakePool(20)) })).toThrow(/37 connections needed, but the pool has 20/);
  expect(config.warnings()[0].message).toMatch(/gives a pool of 50, but the linked pool has 20/);
});

test('applyConfig reaches lanes that name no controller, and warns of a section that matched none', async () => {
  const config = loadConfig(fileOf('[lane.emails]\nconcurrency = 3\n[lane.emials]\nconcurrency = 4'));
  const { clock, controller, said } = setUp((options) => applyConfig(config, options));
  expect(createLimiter({ name: 'emails' }).snapshot().limit).toBe(3);
  await clock.advance(60_000);
  expect(said('FLYBALL_CONFIG_LANE_UNUSED')).toMatchObject([{ lane: 'emials' }]);
  await controller.close();
});
