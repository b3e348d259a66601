// What release 0.2.0 promised. The files in its folder are as that release wrote them.
// test/servers/shared/release-keys.test.ts opens its Redis keys on a real server.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createController, createKeyedLimiter, createLimiter } from 'flyball';
import { fileStore } from 'flyball/store';
import { OBSERVED, prometheusName, TIMED } from '../../src/integrations/telemetry/definitions.ts';
import { compile, ROOT } from '../support/compile.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { values } from './0.2.0/surface.ts';

const fileOf = (name) => join(import.meta.dirname, '0.2.0', name);
const read = (path) => readFileSync(path, 'utf8');

test('its types keep their members, and its exports load', () => {
  expect(compile({ 'surface.ts': read(fileOf('surface.ts')) })).toEqual([]);
  expect(values).not.toContain(undefined);
});

test('its metrics keep their names', () => {
  const names = [...OBSERVED, ...TIMED].map((definition) => [prometheusName(definition), definition.name]);
  expect(Object.fromEntries(names)).toMatchObject(JSON.parse(read(fileOf('metrics.json'))));
});

test('flyball run keeps the flag that it added', () => {
  const args = ['--import=tsx', 'src/cli/main.ts', 'run', '--help'];
  expect(execFileSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' })).toContain('--state <file>');
});

test('its state file opens whole, and keeps its other lanes through a save', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'flyball-release-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'state.json');
  copyFileSync(fileOf('state.json'), path);
  const { lanes } = JSON.parse(read(path));
  const clock = Object.assign(new VirtualClock(), { epoch: lanes.hosts.at });
  const controller = createController({ clock, store: fileStore(path), sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const warnings = [];
  controller.on('warning', (warning) => warnings.push(warning));
  const [uploads, api] = ['uploads', 'api'].map((name) => createLimiter({ controller, name, mode: 'enforce' }));
  const hosts = createKeyedLimiter({ controller, name: 'hosts', mode: 'enforce' });

  expect([uploads.snapshot().limit, hosts.keySnapshot('a').limit]).toEqual([43, 3]);
  expect(api.snapshot().quotas).toMatchObject([{ source: 'reported', limit: 5000, used: 800 }]);
  const startedAt = hosts.run('b', clock.now);
  await clock.advance(601_000);
  expect(await startedAt).toBeCloseTo(600_000, -3);

  await controller.close();
  expect([JSON.parse(read(path)).lanes.uploads, warnings]).toEqual([lanes.uploads, []]);
});
