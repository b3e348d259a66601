import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { expect, onTestFinished, test } from 'vitest';
import { debianPackage, freePort, LOOPBACK, startChild, tempFolder } from '../../../servers/support/index.ts';
import { createTelemetryHandler } from '../../../src/integrations/telemetry/index.ts';
import { registerOpenTelemetryMetrics } from '../../../src/integrations/telemetry/opentelemetry.ts';
import { listen, openEveryKindOfLane, rig } from '../../telemetry/support.ts';

const shipped = (name) => readFileSync(new URL(`../../../monitoring/${name}`, import.meta.url), 'utf8');

/** A Prometheus that scrapes one controller by both routes, as the jobs `handler` and `exporter`. */
async function scrapeBothRoutes(controller) {
  const handler = createTelemetryHandler({ controller });
  const exporter = new PrometheusExporter({ preventServerStart: true });
  onTestFinished(() => handler.close());
  onTestFinished(
    registerOpenTelemetryMetrics({ controller, meterProvider: new MeterProvider({ readers: [exporter] }) }),
  );
  const routes = {
    handler: await listen(handler),
    exporter: await listen((request, response) => exporter.getMetricsRequestHandler(request, response)),
  };
  const config = {
    global: { scrape_interval: '500ms', evaluation_interval: '500ms' },
    rule_files: ['rules.yml'],
    scrape_configs: Object.entries(routes).map(([job, url]) => ({
      job_name: job,
      static_configs: [{ targets: [new URL(url).host] }],
    })),
  };
  const [folder, address] = [tempFolder('prometheus'), `${LOOPBACK}:${await freePort()}`];
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  writeFileSync(join(folder, 'rules.yml'), shipped('alerts.yml'));
  const flags = [
    `--config.file=${folder}/config.yml`,
    `--storage.tsdb.path=${folder}/data`,
    `--web.listen-address=${address}`,
  ];
  const server = await startChild(await debianPackage('prometheus', 'prometheus'), flags);
  onTestFinished(() => server.kill());
  async function query(expression) {
    const answer = await (
      await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query: expression })}`)
    ).json();
    expect(answer, expression).toMatchObject({ status: 'success' });
    return answer.data.result;
  }
  await server.waitUntil('both routes are scraped', async () => expect(await query('up == 1')).toHaveLength(2));
  return query;
}

test('by both routes, every Grafana query has data, alerts rise, and a closed lane raises none', async () => {
  const parts = rig();
  const query = await scrapeBothRoutes(parts.controller);
  // The figure for replicas is there before any lane is.
  const scaling = /query: (.*)/.exec(shipped('keda.yml'))[1];
  for (const job of ['handler', 'exporter']) {
    await expect.poll(async () => (await query(scaling.replaceAll('workers', job)))[0]?.value[1]).toBe('0');
  }
  const hung = parts.limiter({ name: 'hung' });
  hung.run(() => new Promise(() => {})).catch(() => {});
  await parts.clock.advance(700_000);
  await openEveryKindOfLane(parts);

  const queries = JSON.parse(shipped('grafana.json')).panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
  for (const job of ['handler', 'exporter']) {
    const values = { job, instance: '.*', lane: '.*', __rate_interval: '1m' };
    for (const template of queries) {
      const expression = template.replaceAll(/\$(\w+)/g, (_, name) => values[name]);
      await expect.poll(() => query(expression), { message: expression }).not.toEqual([]);
    }
    const names = new Set(
      shipped('alerts.yml')
        .match(/flyball_\w+/g)
        .map((name) => name.replace(/_seconds$/, '')),
    );
    for (const name of names)
      expect(await query(`{__name__=~"${name}(_seconds)?",job="${job}"}`), name).not.toEqual([]);
  }

  const alerts = async () =>
    (await query('ALERTS{lane="hung"}')).map(({ metric }) => `${metric.job} ${metric.alertname}`).sort();
  await expect
    .poll(alerts)
    .toEqual(['exporter FlyballStalled', 'exporter FlyballWedged', 'handler FlyballStalled', 'handler FlyballWedged']);
  const closed = hung.close({ timeoutMs: 0 });
  await parts.clock.advance(1);
  await closed;
  await expect.poll(alerts).toEqual([]);
  expect(await query('{__name__=~"flyball_(limit|in_flight|mode|health)",lane="hung"} > 0')).toEqual([]);
});
