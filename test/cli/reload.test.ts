import { rmSync, writeFileSync } from 'node:fs';
import pg from 'pg';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { ControllerGroup } from '../../src/cli/run/group.ts';
import { reloadAndLog } from '../../src/cli/run/reload.ts';
import { ConfigFile, loadConfig } from '../../src/integrations/config/config.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { fileOf } from '../config/support.ts';
import { lawAdvising, rig } from '../telemetry/support.ts';

function setUp(content) {
  const [path, group, lines] = [fileOf(content), new ControllerGroup(), []];
  const [config, log] = [new ConfigFile(path), pino({}, { write: (json) => lines.push(JSON.parse(json)) })];
  const parts = rig(config.configure({}));
  group.adopt(parts.controller);
  group.on('warning', (warning) => lines.push(warning));
  function reload(next) {
    if (next === undefined) rmSync(path);
    else writeFileSync(path, next);
    lines.length = 0;
    reloadAndLog(config, group, log);
    return lines;
  }
  const limits = () => Object.fromEntries(group.snapshot().lanes.map(({ name, limit }) => [name, limit]));
  return { ...parts, reload, limits };
}

test('a new limit reaches open lanes, starts waiting work, and applies to later lanes', () => {
  const { controller, limiter, load, reload, limits } = setUp('[worker]\nmax_concurrent_tasks = 2');
  const lane = limiter({ name: 'a' });
  createWorker({ controller, name: 'w', source: { poll: async () => [], report: async () => {} }, handler() {} });
  load(lane, 9, 1000);
  expect(reload('[worker]\nmax_concurrent_tasks = 5')).toMatchObject([{ event: 'reloaded', lanes: ['a', 'w'] }]);
  limiter({ name: 'later' });
  expect([limits(), lane.snapshot().inFlight]).toEqual([{ a: 5, w: 5, later: 5 }, 5]);
});

test('a key that is taken away gives back the number from code, or the default', async () => {
  const { clock, limiter, load, reload, limits } = setUp('[worker]\nconcurrency = 2\nrate = 1\nquotas = 1 per hour');
  const lanes = [limiter({ name: 'coded', concurrency: 7 }), limiter({ name: 'plain' })];
  for (const lane of lanes) load(lane, 20, 60_000);
  expect(reload('[controller]\n[worker]\n[database]\npool_auto_size = no')).toMatchObject([{ event: 'reloaded' }]);
  await clock.advance(1000);
  expect(limits()).toEqual({ coded: 7, plain: 16 });
  expect(lanes.map((lane) => lane.snapshot().inFlight)).toEqual([7, 16]);
});

test('a new ceiling never makes an enforce lane jump up, and binds at once', async () => {
  const file = (most) => `[lane.a]\nmode = enforce\nmax_concurrent_tasks = ${most}`;
  const { clock, limiter, load, reload, limits } = setUp(file(20));
  load(limiter({ name: 'a', law: lawAdvising(10) }), 1, 10);
  await clock.advance(10);
  const after = (most) => reload(file(most)) && limits().a;
  expect([after(200), after(15), after(4), after(100)]).toEqual([10, 10, 4, 4]);
});

test('what the file has not changed keeps what the program set, and what a quota has used', async () => {
  const { clock, limiter, load, reload } = setUp('[lane.a]\nconcurrency = 2\nquotas = 10 per hour');
  const lane = limiter({ name: 'a' });
  lane.update({ concurrency: 3 });
  load(lane, 3, 10);
  await clock.advance(10);
  expect(reload('[lane.a]\nconcurrency = 2\nquotas = 10 per hour ; same')).toMatchObject([{ lanes: [] }]);
  reload('[lane.a]\nconcurrency = 2\nquotas = 20 per hour');
  expect(lane.snapshot()).toMatchObject({ limit: 3, quotas: [{ limit: 20, used: 3 }] });
});

test.each([
  ['mode = enforce', 5],
  ['mode = fixed', 5],
  ['mode = enforce\nmin_concurrent_tasks = 2', 5],
  ['mode = fixed\nconcurrency = 8', 8],
  ['mode = enforce\nmax_concurrent_tasks = 30', 30],
])("after a reload of %j, a program's ceiling of 5 gives a limit of %i", async (keys, limit) => {
  const { clock, controller, limiter, load, reload, limits } = setUp('[worker]\nmode = observe');
  const options = { concurrency: 10, law: lawAdvising(61) };
  const lane = limiter({ name: 'a', ...options });
  const hosts = createKeyedLimiter({ controller, name: 'hosts', ...options });
  for (const one of [lane, hosts]) one.update({ concurrency: 5, maxConcurrency: 5 });
  expect(reload(`[worker]\n${keys}`)).toMatchObject([{ event: 'reloaded' }]);
  load(lane, 1, 10);
  void hosts.run('key', () => clock.sleep(10));
  await clock.advance(10);
  expect([limits().a, hosts.keySnapshot('key').limit]).toEqual([limit, limit]);
});

test("a keyed limiter's numbers are those of each key", () => {
  const { clock, controller, reload } = setUp('[lane.hosts]\nconcurrency = 1');
  const hosts = createKeyedLimiter({ controller, name: 'hosts', maxTotal: 50 });
  for (let call = 0; call < 20; call++) void hosts.run(call % 2 ? 'a' : 'b', () => clock.sleep(1000));
  reload('[lane.hosts]\nconcurrency = 3');
  expect(hosts.snapshot()).toMatchObject({ limit: 50, inFlight: 6 });
  reload('[lane.hosts]');
  expect(hosts.snapshot()).toMatchObject({ limit: 50, inFlight: 20 });
});

const onPool = (a, b) => `[lane.a]\nconcurrency = ${a}\n[lane.b]\nconcurrency = ${b}`;

function setUpPool() {
  const parts = setUp(onPool(5, 10));
  const pool = linkPool(new pg.Pool({ max: 20 }));
  for (const name of ['a', 'b']) parts.limiter({ name, pool });
  return parts;
}

test('two lanes can trade their parts of a full pool', () => {
  const { reload, limits } = setUpPool();
  reload(onPool(10, 5));
  expect(limits()).toEqual({ a: 10, b: 5 });
});

test.each([
  [onPool(2, 'ten'), 'app.ini:4: concurrency is "ten"'],
  [onPool(2, 14), '21 connections needed'],
  ['', 'is empty'],
  [undefined, 'Cannot read'],
])('%j changes nothing, and says why', (content, why) => {
  const { limiter, reload, limits } = setUpPool();
  expect(reload(content)).toMatchObject([{ event: 'reload-failed', msg: expect.stringContaining(why) }]);
  limiter({ name: 'A' });
  expect(limits()).toEqual({ a: 5, b: 10, A: 5 });
  expect(reload(onPool(6, 10))).toMatchObject([{ event: 'reload-failed' }]);
  expect(reload(onPool(6, 9))).toMatchObject([{ event: 'reloaded' }]);
});

test('the log asks for a restart for what cannot change', () => {
  const { limiter, reload, limits } = setUp('[worker]\nconcurrency = 4');
  limiter({ name: 'b' });
  const [, warning] = reload('[lane.b]\nconcurrency = 6\ntimeout_ms = 5\n[controller]\ngrowth = 1');
  expect(limits()).toEqual({ b: 6 });
  expect(warning.code).toBe('FLYBALL_RESTART_NEEDED');
  expect(warning.msg).toMatch(/growth in \[controller\], timeout_ms in \[lane.b\]\.$/);
});

test('a new mode comes with its numbers, and enforce goes on from what it knew', async () => {
  const enforce = '[worker]\nmode = enforce\nconcurrency = 8\nmax_concurrent_tasks = 100';
  const { clock, controller, limiter, load, reload, limits } = setUp(enforce);
  const hosts = createKeyedLimiter({ controller, name: 'hosts', maxTotal: 50 });
  load(limiter({ name: 'a', law: lawAdvising(61) }), 1, 10);
  void hosts.run('key', () => {});
  await clock.advance(10);
  expect(reload('[worker]\nmode = fixed\nmax_concurrent_tasks = 10')).toMatchObject([{ lanes: ['hosts', 'a'] }]);
  expect([limits().a, hosts.keySnapshot('key').limit, hosts.snapshot().mode]).toEqual([10, 10, 'fixed']);
  reload(enforce);
  expect(limits().a).toBe(61);
  reload('[worker]\nconcurrency = 3');
  expect(controller.snapshot().lanes).toMatchObject([{ mode: 'fixed' }, { mode: 'fixed', limit: 3 }]);
});

test.each([
  ['[worker]\nmode = fixed', 'enforce', 'fixed'],
  ['[lane.A]\nmode = observe', 'enforce', 'observe'],
  ['[worker]\nrate = 5', 'enforce', 'enforce'],
  ['[worker]\nmode = enforce', 'fixed', 'fixed'],
])('an unchanged file of %j, after the program switched to %s, leaves the lane in %s', (file, mode, after) => {
  const { limiter, reload } = setUp(file);
  const lane = limiter({ name: 'a', concurrency: 10 });
  lane.update({ mode });
  reload(file);
  expect(lane.snapshot()).toMatchObject({ mode: after, limit: 10 });
});

test("config.reload() does the same in a program's own process, and never throws", () => {
  const path = fileOf('[worker]\nmode = enforce\nconcurrency = 8');
  const config = loadConfig(path);
  const { controller, limiter } = rig(config.configure());
  const [lane, warnings] = [limiter({ name: 'a' }), []];
  controller.on('warning', ({ code }) => warnings.push(code));
  writeFileSync(path, '[worker]\nmode = fxed');
  expect(config.reload().error.message).toContain('fxed');
  expect([lane.snapshot().mode, warnings]).toEqual(['enforce', ['FLYBALL_RELOAD_FAILED']]);
  writeFileSync(path, '[worker]\nmode = fixed\nconcurrency = 5');
  expect(config.reload()).toEqual({ lanes: ['a'], warnings: [] });
  expect(lane.snapshot()).toMatchObject({ mode: 'fixed', limit: 5 });
});
