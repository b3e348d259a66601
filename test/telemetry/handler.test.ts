import { expect, onTestFinished, test } from 'vitest';
import { parsePort, serve } from '../../src/cli/serve.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { createTelemetryHandler } from '../../src/integrations/telemetry/index.ts';
import { listen, rig, seriesOf } from './support.ts';

function handlerFor(options = {}) {
  const parts = rig();
  const handler = createTelemetryHandler({ controller: parts.controller, ...options });
  onTestFinished(() => handler.close());
  return { ...parts, handler };
}

const statusOf = async (url, init) => (await fetch(url, init)).status;

test('serves metrics, health and the page', async () => {
  const { handler, limiter } = handlerFor();
  const lane = limiter({ name: 'db', concurrency: 3 });
  const url = await listen(handler);

  const metrics = await fetch(`${url}/metrics`);
  expect(metrics.headers.get('content-type')).toMatch(/^text\/plain; version=0\.0\.4/);
  expect(seriesOf(await metrics.text())['flyball_limit{lane="db"}']).toBe(lane.snapshot().limit);
  expect(await (await fetch(`${url}/healthz`)).text()).toBe('ok\n');
  expect((await fetch(url)).headers.get('content-type')).toMatch(/^text\/html/);
  expect(await statusOf(`${url}/assets/uplot.js`)).toBe(200);
});

test('the state has the keys that a search finds', async () => {
  const { controller } = rig();
  const keyed = createKeyedLimiter({ controller });
  for (const key of ['a.Example', 'b.example']) await keyed.run(key, () => {});
  const url = await listen(handlerFor({ controller }).handler);
  const { lanes } = await (await fetch(`${url}/assets/state.json?search=A.e`)).json();
  expect(lanes[0].foundKeys).toMatchObject([{ key: 'a.Example', health: 'fine' }]);
  await keyed.close();
});

test('answers only GET and HEAD, and only its own files', async () => {
  const url = await listen(handlerFor().handler);
  const post = await fetch(`${url}/metrics`, { method: 'POST' });
  expect([post.status, post.headers.get('allow')]).toEqual([405, 'GET, HEAD']);
  expect(await statusOf(`${url}/metrics`, { method: 'HEAD' })).toBe(200);
  for (const path of ['/other', '//', '/%', '/assets/', '/assets/..%2fhandler.ts']) {
    expect(await statusOf(url + path), path).toBe(404);
  }
});

test('health follows the healthy option, and survives its throwing', async () => {
  let healthy = () => false;
  const url = await listen(handlerFor({ healthy: () => healthy() }).handler);
  expect(await statusOf(`${url}/healthz`)).toBe(503);
  healthy = async () => false;
  expect(await statusOf(`${url}/healthz`)).toBe(503);
  healthy = () => {
    throw new Error('no database');
  };
  expect(await statusOf(`${url}/healthz`)).toBe(500);
});

test('under a basePath, it leaves every other request to the server', async () => {
  const { handler } = handlerFor({ basePath: '/ops/flyball/' });
  const url = await listen((request, response) => handler(request, response, () => response.writeHead(418).end()));
  expect(await statusOf(`${url}/ops/flyball/metrics`)).toBe(200);
  expect((await fetch(`${url}/ops/flyball?q=1`)).url).toBe(`${url}/ops/flyball/?q=1`);
  for (const path of ['/', '/metrics', '/ops/flyballs', '/ops/flyball/other']) {
    expect(await statusOf(url + path, { method: 'POST' }), path).toBe(418);
  }
});

test('adds the final slash behind a router that strips the prefix', async () => {
  const { handler } = handlerFor();
  const url = await listen((request, response) => {
    request.originalUrl = request.url;
    request.url = request.url.slice('/flyball'.length) || '/';
    handler(request, response);
  });
  const page = await fetch(`${url}/flyball`);
  expect([page.status, page.url]).toEqual([200, `${url}/flyball/`]);
});

test('names a bad option', () => {
  expect(() => createTelemetryHandler({ basePath: 'flyball' })).toThrow(/basePath must be a path that starts with/);
  expect(() => createTelemetryHandler({ prefix: '/x' })).toThrow(/has no option 'prefix'/);
});

test('serve binds to loopback, and names a port in use', async () => {
  const { controller } = rig();
  const served = await serve({ controller, port: 0 });
  onTestFinished(() => served.close());
  const { hostname, port } = new URL(served.url);
  expect(hostname).toBe('127.0.0.1');
  expect(await statusOf(`${served.url}healthz`)).toBe(200);
  await expect(serve({ controller, port: Number(port) })).rejects.toThrow(`127.0.0.1:${port}: the port is in use`);
});

test.each(['', 'http', '-1', '80.5', '65536', '0x50'])('%j is no port', (value) => {
  expect(() => parsePort(value)).toThrow(/from 0/);
});
