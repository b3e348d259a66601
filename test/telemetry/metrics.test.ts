import { readFileSync } from 'node:fs';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { Registry } from 'prom-client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { internalsOf } from '../../src/core/controller/create.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { OBSERVED, prometheusName, TIMED } from '../../src/integrations/telemetry/definitions.ts';
import { registerOpenTelemetryMetrics } from '../../src/integrations/telemetry/opentelemetry.ts';
import { registerPrometheusMetrics } from '../../src/integrations/telemetry/prometheus.ts';
import { openEveryKindOfLane, rig, seriesOf } from './support.ts';

const DEFINITIONS = [...OBSERVED, ...TIMED];

function prometheus(options) {
  const registry = new Registry();
  const stop = registerPrometheusMetrics({ ...options, registry });
  return { stop, read: async () => seriesOf(await registry.metrics()) };
}

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

/** Reads the real SDK, and spells what it holds as Prometheus series. */
function openTelemetry(options) {
  const reader = new Reader();
  const stop = registerOpenTelemetryMetrics({ ...options, meterProvider: new MeterProvider({ readers: [reader] }) });
  async function read() {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const metrics = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    const series = metrics.flatMap(({ descriptor, dataPoints }) => {
      const name = prometheusName(DEFINITIONS.find((definition) => definition.name === descriptor.name));
      return dataPoints.flatMap(({ attributes, value }) => {
        const pairs = Object.entries(attributes).map(([key, text]) => `${key}=${JSON.stringify(text)}`);
        const labels = pairs.length > 0 ? `{${pairs.join(',')}}` : '';
        if (typeof value === 'number') return [[name + labels, value]];
        return ['sum', 'count'].map((part) => [`${name}_${part}${labels}`, value[part]]);
      });
    });
    return Object.fromEntries(series);
  }
  return { stop, read };
}

const laneLabels = (series) => new Set(Object.keys(series).flatMap((key) => /lane="(.*?)"/.exec(key)?.[1] ?? []));

describe.each([prometheus, openTelemetry])('$name', (register) => {
  function setUp(options = {}) {
    const parts = rig();
    return { ...parts, ...register({ controller: parts.controller, ...options }) };
  }

  test('counts shed calls and calls in a retry delay', async () => {
    const { clock, limiter, read } = setUp();
    const { run } = limiter({ name: 'db', concurrency: 1, maxWaiting: 1, maxWaitMs: 10, retry: true });
    void run(() => ({ status: 503 }));
    await clock.advance(1);
    for (let count = 0; count < 4; count++) run(() => clock.sleep(1000)).catch(() => {});
    await clock.advance(20);
    expect(await read()).toMatchObject({
      'flyball_retrying{lane="db"}': 1,
      'flyball_shed_total{lane="db",reason="queue_full"}': 2,
      'flyball_shed_total{lane="db",reason="wait_too_long"}': 1,
      'flyball_shed_total{lane="db",reason="outage"}': 0,
    });
  });

  test('reports a lane as it is', async () => {
    const { clock, limiter, load, read } = setUp();
    load(limiter({ name: 'db', concurrency: 2 }), 7, 1000);
    await clock.advance(2500);
    expect(await read()).toMatchObject({
      'flyball_limit{lane="db"}': 2,
      'flyball_in_flight{lane="db"}': 2,
      'flyball_backlog{lane="db"}': 1,
      'flyball_slot_age_seconds{lane="db"}': 0.5,
      'flyball_mode{lane="db",mode="fixed"}': 1,
      'flyball_bound_by{lane="db",bound="ceiling"}': 1,
      'flyball_tasks_total{lane="db",outcome="success"}': 4,
      'flyball_tasks_total{lane="db",outcome="overload"}': 0,
      'flyball_service_duration_seconds_sum{lane="db"}': 4,
      'flyball_residence_duration_seconds_sum{lane="db"}': 6,
    });
    await clock.advance(2000);
    expect(await read()).toMatchObject({
      'flyball_bound_by{lane="db",bound="ceiling"}': 0,
      'flyball_bound_by{lane="db",bound="demand"}': 1,
      'flyball_tasks_total{lane="db",outcome="success"}': 7,
    });
  });

  test('reports health, and the fullest quota', async () => {
    const { clock, limiter, load, read } = setUp();
    const quotas = [20, 8].map((limit) => ({ limit, perMs: 60_000 }));
    const lane = limiter({ name: 'db', concurrency: 1, quotas });
    load(lane, 2, 1000);
    expect(await read()).toMatchObject({ 'flyball_health{lane="db",health="held_back"}': 1 });
    for (let count = 0; count < 4; count++) lane.run(() => Promise.reject(new Error('no'))).catch(() => {});
    await clock.advance(3000);
    expect(await read()).toMatchObject({
      'flyball_health{lane="db",health="held_back"}': 0,
      'flyball_health{lane="db",health="failing"}': 1,
      'flyball_quota_utilization_ratio{lane="db"}': 0.75,
    });
  });

  test('leaves no gauge of a closed lane standing', async () => {
    const { clock, limiter, load, read } = setUp();
    const lane = limiter({ name: 'db', concurrency: 2 });
    load(lane, 5, 1000);
    await clock.advance(500);
    await read();
    await clock.advance(3000);
    await lane.close();
    for (const series of [await read(), await read()]) {
      const standing = Object.entries(series).filter(([key, value]) => key.includes('"db"') && value > 0);
      expect(standing.filter(([key]) => !/_total|_duration/.test(key))).toEqual([]);
    }
  });

  test('gives no figure for what was never read or advised', async () => {
    const { limiter, load, read } = setUp();
    load(limiter({ name: 'db' }), 1, 10);
    expect(Object.keys(await read()).filter((key) => /utilization|advised/.test(key))).toEqual([]);
  });

  test('has a value for every definition', async () => {
    const parts = setUp();
    await openEveryKindOfLane(parts);
    const series = await parts.read();
    for (const name of DEFINITIONS.map(prometheusName)) {
      expect(
        Object.keys(series).some((key) => key.startsWith(name)),
        name,
      ).toBe(true);
    }
    expect(series).toMatchObject({
      'flyball_limit{lane="watched"}': 2,
      'flyball_advised_limit{lane="watched"}': 5,
      'flyball_advised_bound_by{lane="watched",bound="downstream"}': 1,
      flyball_process_cpu_utilization_ratio: 0.25,
      flyball_process_heap_utilization_ratio: 0.125,
      'flyball_pool_size{pool="main"}': 20,
      'flyball_warnings_total{code="FLYBALL_OPTION_IGNORED"}': 1,
    });
  });

  test('bounds its labels, and loses no task by it', async () => {
    const { clock, limiter, load, read } = setUp({ maxLanes: 3 });
    for (let index = 0; index < 50; index++) load(limiter({}), 1, 10);
    await clock.advance(10);
    for (let index = 0; index < 50; index++) load(limiter({ name: `tenant-${index}` }), 2, 10);
    await clock.advance(10);
    const series = await read();
    expect(laneLabels(series)).toEqual(new Set(['limiter', 'tenant-0', 'tenant-1', '_other']));
    expect(series['flyball_tasks_total{lane="limiter",outcome="success"}']).toBe(50);
    expect(series['flyball_tasks_total{lane="_other",outcome="success"}']).toBe(96);
  });

  test('gives keyed limiters with no name one label', async () => {
    const { controller, read } = setUp();
    for (let index = 0; index < 3; index++) await createKeyedLimiter({ controller }).run('key', () => {});
    expect(laneLabels(await read())).toEqual(new Set(['unnamed-keyed']));
  });

  test('keeps the label of a lane that the user has numbered', async () => {
    const { limiter, read } = setUp();
    const names = ['fetch-1', 'fetch-2', 'requests-1', 'keyed-1'];
    for (const name of names) await limiter({ name }).run(() => {});
    expect(laneLabels(await read())).toEqual(new Set(names));
  });

  test('gives each of 305 lanes all its series', async () => {
    const { clock, limiter, load, read } = setUp();
    for (let index = 0; index < 305; index++) load(limiter({ name: `queue-${index}` }), 1, 10);
    await clock.advance(10);
    expect(Object.keys(await read()).filter((key) => key.startsWith('flyball_tasks_total{lane'))).toHaveLength(5 * 305);
  });

  test('keeps counting up when a lane closes and another takes its name', async () => {
    const { controller, read } = setUp();
    const open = (empty) => {
      const polls = () => ({ delivered: 0, empty, failed: 0 });
      return internalsOf(controller).openLane('worker', { name: 'q' }, { fetches: true, waiting: () => 0, polls });
    };
    const empties = async () => (await read())['flyball_polls_total{lane="q",result="empty"}'];
    const first = open(10);
    expect([await empties(), await empties()]).toEqual([10, 10]);
    first.close();
    const second = open(3);
    expect(await empties()).toBe(13);
    second.close();
    expect(await empties()).toBe(13);
  });

  test('takes one snapshot for a collection, and none once stopped', async () => {
    const { controller, read, stop } = setUp();
    const snapshot = vi.spyOn(controller, 'snapshot');
    await read();
    stop();
    await read();
    expect(snapshot).toHaveBeenCalledTimes(1);
    expect(Object.values(internalsOf(controller).events.listeners).flat()).toEqual([]);
  });

  test('leaves warnings on standard error', () => {
    const emitWarning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => emitWarning.mockRestore());
    setUp().limiter({ maxConcurrency: 20 });
    expect(emitWarning).toHaveBeenCalledTimes(1);
  });
});

test('a second registration in one registry is refused, until the first is removed', () => {
  const options = { controller: rig().controller, registry: new Registry() };
  const remove = registerPrometheusMetrics(options);
  expect(() => registerPrometheusMetrics(options)).toThrow(/already has flyball's metrics/);
  remove();
  registerPrometheusMetrics(options);
  remove();
  expect(options.registry.getMetricsAsArray()).toHaveLength(DEFINITIONS.length);
});

test('the manual lists every metric under both names', () => {
  const manual = readFileSync(new URL('../../docs/reference/metrics.md', import.meta.url), 'utf8');
  const listed = [...manual.matchAll(/^\| `(flyball_\w+)` +\| `(.+?)`/gm)].map(([, one, other]) => `${one} ${other}`);
  expect(new Set(listed)).toEqual(new Set(DEFINITIONS.map((one) => `${prometheusName(one)} ${one.name}`)));
});
