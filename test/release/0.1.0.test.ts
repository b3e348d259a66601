// What release 0.1.0 promised. Its config files and Kafka metadata are pinned by the fixtures of their own tests.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { OBSERVED, prometheusName, TIMED } from '../../src/integrations/telemetry/definitions.ts';
import { compile, ROOT } from '../support/compile.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { functions, token, useCore } from './program-0.1.0.ts';

const METRICS = {
  flyball_limit: 'flyball.limit',
  flyball_advised_limit: 'flyball.advised_limit',
  flyball_in_flight: 'flyball.in_flight',
  flyball_backlog: 'flyball.backlog',
  flyball_slot_age_seconds: 'flyball.slot.age',
  flyball_mode: 'flyball.mode',
  flyball_bound_by: 'flyball.bound_by',
  flyball_advised_bound_by: 'flyball.advised_bound_by',
  flyball_tasks_total: 'flyball.tasks',
  flyball_polls_total: 'flyball.polls',
  flyball_service_duration_seconds: 'flyball.service.duration',
  flyball_residence_duration_seconds: 'flyball.residence.duration',
  flyball_process_capacity: 'flyball.process.capacity',
  flyball_process_capacity_used: 'flyball.process.capacity_used',
  flyball_process_cpu_utilization_ratio: 'flyball.process.cpu.utilization',
  flyball_process_heap_utilization_ratio: 'flyball.process.heap.utilization',
  flyball_process_memory_utilization_ratio: 'flyball.process.memory.utilization',
  flyball_process_paused: 'flyball.process.paused',
  flyball_anomalies_total: 'flyball.anomalies',
  flyball_warnings_total: 'flyball.warnings',
  flyball_pool_size: 'flyball.pool.size',
  flyball_pool_reserved: 'flyball.pool.reserved',
  flyball_pool_waiters: 'flyball.pool.waiters',
  flyball_pool_utilization_ratio: 'flyball.pool.utilization',
};

const FLAGS = {
  run: ['<module>', '-c, --config', '-p, --port', '--host', '--drain-timeout', '--log-level', '--log-format'],
  demo: ['--seconds', '--port'],
  check: ['<file>'],
};

test('its program compiles under strict', () => {
  expect(compile({ 'program.ts': readFileSync(join(import.meta.dirname, 'program-0.1.0.ts'), 'utf8') })).toEqual([]);
});

test('its exports load', () => {
  expect(new Set(functions.map((each) => typeof each))).toEqual(new Set(['function']));
  expect(token).toBeDefined();
});

test.each(['fixed', 'observe', 'enforce'])('its program runs in %s mode, and its routes answer', async (mode) => {
  const clock = new VirtualClock();
  const [{ seen, handler, close }] = await Promise.all([useCore(clock, mode), clock.advance(2000)]);
  expect(seen).toEqual([false, 'retried', 3, '10', '21', 'knee', 'gradient2', 'jobs', mode, 1, { ok: true, value: 3 }]);

  const server = createServer(handler).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  for (const route of ['/', '/metrics', '/healthz']) {
    expect((await fetch(`http://127.0.0.1:${server.address().port}/flyball${route}`)).status).toBe(200);
  }
  const [closed] = await Promise.all([close(), clock.advance(2000)]);
  expect(closed).toEqual([{ running: 0, waiting: 0 }, 'FLYBALL_CLOSED']);
});

test('its metrics keep their names', () => {
  const names = [...OBSERVED, ...TIMED].map((definition) => [prometheusName(definition), definition.name]);
  expect(Object.fromEntries(names)).toMatchObject(METRICS);
});

test.each(Object.entries(FLAGS))('flyball %s keeps its flags', (command, flags) => {
  const args = ['--import=tsx', 'src/cli/main.ts', command, '--help'];
  const help = execFileSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' });
  expect(flags.filter((flag) => !help.includes(flag))).toEqual([]);
});
