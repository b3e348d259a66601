import { execFile } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { loadConfig } from '../../src/integrations/config/index.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { fileStore } from '../../src/integrations/store/index.ts';
import { createWorld, dialledLaw, feed, never } from '../support/world.ts';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const node = (...args) => promisify(execFile)(process.execPath, ['--import=tsx', ...args]);

let folder;
let path;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'flyball-store-'));
  path = join(folder, 'state.json');
});
afterEach(() => rmSync(folder, { recursive: true }));

const saved = () => JSON.parse(readFileSync(path, 'utf8')).lanes;

/** A run whose lane learns a limit of 40. */
async function runOnce(name = 'api', store = fileStore(path)) {
  const { limiter, controller, warnings } = createWorld({ store });
  const lane = limiter({ name, mode: 'enforce', law: dialledLaw({ limit: 40 }) });
  const start = lane.snapshot().limit;
  await lane.run(() => {});
  await controller.close();
  return { start, warnings: warnings.map(({ message }) => message) };
}

test('version 1 keeps its meaning', async () => {
  copyFileSync(here('fixtures/v1.json'), path);
  const { clock, controller, limiter, warnings } = createWorld({ store: fileStore(path) });
  const lanes = ['plain', 'paced', 'paused', 'counted'].map((name) => limiter({ name, mode: 'enforce' }));
  expect(lanes.map((lane) => lane.snapshot().limit)).toEqual([48, 20, 8, 16]);
  for (const lane of lanes.slice(1)) for (let call = 0; call < 12; call++) lane.run(never).catch(() => {});
  await clock.advance(500);
  expect(lanes.slice(1).map((lane) => lane.snapshot().inFlight)).toEqual([5, 0, 3]);
  const hosts = createKeyedLimiter({ controller, name: 'hosts', mode: 'enforce' });
  expect([hosts.keySnapshot('https://example.com').limit, warnings]).toEqual([5, []]);
});

describe('fileStore', () => {
  test('starts a named lane where it left off, and keeps the lanes of other programs', async () => {
    path = join(folder, 'new', 'state.json');
    expect(await runOnce('__proto__')).toEqual({ start: 16, warnings: [] });
    await runOnce('other');
    expect(await runOnce('__proto__')).toEqual({ start: 40, warnings: [] });
    expect(Object.keys(saved()).sort()).toEqual(['__proto__', 'other']);
  });

  test('saves while a lane works, and keeps no timer after', async () => {
    const { clock, limiter } = createWorld({ store: fileStore(path) });
    const dial = { limit: 20 };
    const flow = feed(limiter({ name: 'api', mode: 'enforce', law: dialledLaw(dial) }), 50, () => clock.sleep(100));
    await clock.advance(5000);
    expect(saved().api.limit).toBe(20);
    dial.limit = 30;
    await clock.advance(5000);
    expect(saved().api.limit).toBe(30);
    flow.stopped = true;
    await clock.advance(600_000);
    expect(clock.pending).toBe(0);
  });

  test('a lane that is fixed, unnamed or unused leaves the file alone', async () => {
    await runOnce();
    const before = readFileSync(path, 'utf8');
    const { limiter, controller } = createWorld({ store: fileStore(path) });
    await limiter({ name: 'api' }).run(() => {});
    await limiter({ mode: 'enforce' }).run(() => {});
    limiter({ name: 'unused', mode: 'enforce' });
    await controller.close();
    expect(readFileSync(path, 'utf8')).toBe(before);
  });

  test.each(['', '{"flyball":1,"lanes":{"api":{"ver', '\0\0\0', '{"flyball":1,"lanes":null}'])(
    'warns of the damaged file %j, sets it aside and replaces it',
    async (text) => {
      writeFileSync(path, text);
      expect(await runOnce()).toEqual({ start: 16, warnings: [expect.stringContaining('starts cold')] });
      expect([saved().api.limit, readFileSync(`${path}.damaged`, 'utf8')]).toEqual([40, text]);
    },
  );

  test.each([
    ['{"flyball":2}', 'version 2'],
    ['{"name":"my-package"}', "not flyball's"],
    ['API_KEY=made-up\n', "not flyball's"],
    ['{ "name": "with comments" } // so not JSON', "not flyball's"],
    ['{"flyball":1,"lanes":{"api":{"version":2}}}', 'version 2'],
  ])('warns of %s, and leaves it alone', async (text, words) => {
    writeFileSync(path, text);
    expect(await runOnce()).toEqual({ start: 16, warnings: [expect.stringContaining(words)] });
    expect(readFileSync(path, 'utf8')).toBe(text);
  });

  test('warns of a file that it cannot write', async () => {
    await runOnce();
    chmodSync(path, 0o444);
    expect(await runOnce()).toEqual({ start: 40, warnings: [expect.stringContaining('read-only')] });
    expect((await runOnce('api', fileStore(folder))).warnings).toEqual([expect.stringContaining('not a file')]);
    expect((await runOnce('api', fileStore(join(path, 'below')))).warnings).toHaveLength(1);
  });

  test('leaves a read-only file where it is, though it is damaged', async () => {
    writeFileSync(path, '{"fly', { mode: 0o444 });
    expect((await runOnce()).start).toBe(16);
    expect([readdirSync(folder), readFileSync(path, 'utf8')]).toEqual([['state.json'], '{"fly']);
  });

  test('processes that save at once keep every lane, and never show each other a damaged file', async () => {
    const outputs = await Promise.all(['a', 'b', 'c'].map((name) => node(here('fixtures/saver.js'), path, name)));
    expect(outputs.map(({ stderr }) => stderr)).toEqual(['', '', '']);
    expect([readdirSync(folder), Object.keys(saved()).length]).toEqual([['state.json'], 900]);
  });

  test('takes over the lock of a process that died', async () => {
    writeFileSync(`${path}.flyball-lock`, '');
    utimesSync(`${path}.flyball-lock`, 0, 0);
    expect([(await runOnce()).warnings, readdirSync(folder)]).toEqual([[], ['state.json']]);
  });
});

describe('a store that answers later', () => {
  const slowStore = (clock, ms) => ({
    load: () =>
      clock()
        .sleep(ms)
        .then(() => ({ version: 1, at: 1.8e12, limit: 3 })),
    save: never,
  });

  test.each([
    [20, 20, 3],
    [60_000, 500, 16],
  ])('after %i ms: the first task starts at %i ms, under a limit of %i', async (ms, startedAt, limit) => {
    const { clock, controller, limiter } = createWorld({ store: slowStore(() => clock, ms) });
    const lane = limiter({ name: 'api', mode: 'enforce' });
    const first = lane.run(() => [clock.now(), lane.snapshot().limit]);
    await clock.advance(1000);
    expect(await first).toEqual([startedAt, limit]);
    const closed = controller.close();
    await clock.advance(500);
    expect(await closed).toEqual({ running: 0, waiting: 0 });
  });

  test.each([
    ['load', 6000, '"api" starts cold'],
    ['save', 11_000, 'was not saved'],
    ['save', 0, 'was not saved'],
  ])('a %s that never ends is warned of, with a close after %i ms', async (method, ms, words) => {
    const { clock, controller, limiter, warnings } = createWorld({ store: { load() {}, save() {}, [method]: never } });
    void limiter({ name: 'api', mode: 'enforce', law: dialledLaw({ limit: 40 }) }).run(() => {});
    await clock.advance(ms);
    expect([warnings.length, clock.keepingAlive]).toEqual([ms > 0 ? 1 : 0, 0]);
    await Promise.all([controller.close(), clock.advance(500)]);
    expect(warnings).toMatchObject([{ code: 'FLYBALL_STORE_FAILED', message: expect.stringContaining(words) }]);
  });
});

test("a config file's state_file lies beside it", async () => {
  writeFileSync(join(folder, 'flyball.ini'), '[controller]\nstate_file = State 2.json\n');
  await runOnce('api', loadConfig(join(folder, 'flyball.ini')).configure().store);
  expect(readdirSync(folder)).toContain('State 2.json');
});

test.each(['itself', 'exit'])(
  'flyball run --state saves a module that ends by %s, and starts it from there',
  async (how) => {
    vi.stubEnv('ENDS_BY', how);
    const run = () => node(here('../../src/cli/main.ts'), 'run', here('fixtures/job.js'), '--state', path);
    expect((await run()).stdout).toContain('started at 16');
    expect((await run()).stdout).toContain('started at 40');
  },
);
