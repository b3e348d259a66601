import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { startChromium } from '../../../servers/chromium.ts';
import { cacheFolder } from '../../../servers/support/index.ts';
import { History } from '../../../src/integrations/telemetry/history/history.ts';
import { createTelemetryHandler } from '../../../src/integrations/telemetry/index.ts';
import { listen, rig } from '../../telemetry/support.ts';

export const PHONE = { viewport: { width: 320, height: 740 } };

export async function manyLanes({ clock, limiter, load }) {
  for (let index = 0; index < 305; index++) {
    load(limiter({ name: `queue-${index}`, concurrency: 2 }), index === 290 ? 900 : index === 77 ? 40 : 1, 1000);
  }
  await clock.advance(500);
}

export const overflow = (page) => page.evaluate('document.documentElement.scrollWidth - innerWidth');

/** Starts Chromium for a file. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await startChromium();
  });
  afterAll(() => browser?.close());

  async function visit(handler, { hash = '', ...pageOptions } = {}) {
    const server = { fault: undefined };
    const url = await listen((request, response) => (server.fault ?? handler)(request, response));
    const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, timezoneId: 'UTC', ...pageOptions });
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => server.fault || faults.push(message.text()));
    page.on('request', (request) => request.url().startsWith(`${url}/ops/flyball`) || faults.push(request.url()));
    onTestFinished(() => page.close());
    await page.goto(`${url}/ops/flyball${hash}`);
    const row = (name) =>
      page.locator('.lane', { has: page.locator('[data-field=name]').getByText(name, { exact: true }) });
    const text = (locator) => expect.poll(() => locator.innerText());
    const field = (lane, name) => text(row(lane).locator(`[data-field=${name}]`));
    const names = () => expect.poll(() => page.locator('[data-field=name]').allTextContents());
    const photograph = (name) =>
      page.screenshot({ path: join(cacheFolder('screenshots'), `${name}.png`), fullPage: true });
    return { page, server, faults, row, text, field, names, photograph };
  }

  function serve(controller) {
    const handler = createTelemetryHandler({ controller, basePath: '/ops/flyball' });
    onTestFinished(() => handler.close());
    return handler;
  }

  /** The lanes run on virtual time, so the page shows exact figures however slow the machine is. */
  async function open(prepare, pageOptions = {}) {
    const parts = rig();
    const handler = serve(parts.controller);
    await prepare(parts);
    return { ...parts, ...(await visit(handler, pageOptions)) };
  }

  /** The history is on virtual time too, so that an hour can pass. `restart` begins it again with no lanes. */
  async function openWithPast(prepare, pageOptions = {}, controllerOptions = {}) {
    let parts = rig(controllerOptions);
    let history = new History(parts.controller, parts.clock);
    const handler = serve(rig().controller);
    parts.controller.on('warning', () => {});
    await prepare(parts);
    function restart() {
      const epoch = parts.clock.wall() + 5000;
      parts = rig();
      parts.clock.epoch = epoch;
      history = new History(parts.controller, parts.clock);
      return parts;
    }
    function answer(request, response) {
      const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
      if (!pathname.endsWith('state.json')) return handler(request, response);
      const state = history.state(searchParams.getAll('lane'), searchParams.get('view'), searchParams.get('search'));
      return response.end(JSON.stringify(state));
    }
    return { ...parts, restart, ...(await visit(answer, pageOptions)) };
  }

  return { open, openWithPast, serve, visit };
}
