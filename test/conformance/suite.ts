// What every queue adapter promises, checked on its real server with workers in processes of their own.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { freePort, startChild } from '../../servers/support/index.ts';
import { FULL } from '../support/full.ts';
import { dropIn } from './drop-in.ts';

const PROGRAM = fileURLToPath(new URL('program.js', import.meta.url));
const CLI = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url));
const CONCURRENCY = 4;
const PATIENT = { timeout: 60_000, interval: 200 };

export const range = (count) => Array.from({ length: count }, (_, id) => id);

/** One queue, its jobs, and the workers that have served it. */
async function setUp(driver, context, { jobs, attempts = 5, leaseSeconds = 120 }) {
  const ids = range(jobs);
  const queue = await driver.createQueue({ attempts, leaseSeconds });
  await queue.add(ids);
  const children = [];
  const ledger = (word) =>
    children.flatMap((child) => [...child.log().matchAll(new RegExp(`^${word} (\\d+)$`, 'gm'))].map(([, id]) => +id));
  const settingsOf = ({ lane, ...behaviour }) =>
    JSON.stringify({
      adapter: driver.adapter.href,
      queue: queue.settings,
      lane: { concurrency: CONCURRENCY, ...lane },
      ...behaviour,
    });

  async function launch(args, env) {
    const child = await startChild(process.execPath, ['--import=tsx', ...args], { env: { ...process.env, ...env } });
    children.push(child);
    context.onTestFinished(() => child.kill());
    await child.waitUntil('it is ready', () => child.log().includes('ready'));
    const close = async () => {
      process.kill(child.pid, 'SIGTERM');
      expect(await child.exited, child.log()).toBe(0);
      return JSON.parse(child.log().match(/^closed (.*)/m)?.[1] ?? '{}');
    };
    return { ...child, close, ends: (count) => child.waitUntil('jobs end', () => ledger('end').length >= count) };
  }

  return {
    ledger,
    log: () => children.map((child) => child.log()).join(''),
    state: () => queue.state(),
    /** Starts beyond each job's first. */
    repeats: () => ledger('start').length - new Set(ledger('start')).size,
    start: (behaviour = {}) => launch([PROGRAM, settingsOf(behaviour)]),
    startInCli: (behaviour, port) =>
      launch([CLI, 'run', PROGRAM, '--port', String(port)], { CONFORMANCE_SETTINGS: settingsOf(behaviour) }),
    /** Every job but the `dead` ones has run to its end, and the server has none left. */
    async expectAllDone(worker, dead = []) {
      const missing = (ended) => ids.filter((id) => !ended.includes(id));
      await context.expect.poll(() => missing(ledger('end')), PATIENT).toEqual(dead);
      await context.expect.poll(() => queue.state(), PATIENT).toEqual({ left: 0, dead: dead.length });
      await worker.close();
      expect(await queue.state()).toEqual({ left: 0, dead: dead.length });
    },
  };
}

/**
 * A driver has:
 * - `adapter`: the URL of a module whose `startWorker(settings, handle, laneOptions)` gives `{ close, disconnect }`;
 * - `createQueue({ attempts, leaseSeconds })`, which gives `{ settings, add(ids), state() }`;
 * - `renews`: false if a lease cannot be extended;
 * - `excusesOutages`: false if every failure uses up an attempt;
 * - `isVariant`: true for a second kind of queue on the same adapter.
 */
export function conformance(driver) {
  const { renews = true, excusesOutages = true, isVariant = false } = driver;
  describe.concurrent('conformance', () => {
    test('a killed worker loses nothing, and only what it held is repeated', async (context) => {
      const stage = await setUp(driver, context, { jobs: 40, leaseSeconds: 6 });
      const doomed = await stage.start({ ms: 200 });
      await doomed.ends(8);
      await doomed.kill();
      await stage.expectAllDone(await stage.start());
      // A job in each slot, and one before it whose report may not have left the process.
      expect(stage.repeats()).toBeLessThanOrEqual(2 * CONCURRENCY);
    });

    test('a close under load finishes what it started, and nothing is repeated', async (context) => {
      const stage = await setUp(driver, context, { jobs: 60 });
      const first = await stage.start({ ms: 200, lane: { mode: 'enforce', maxConcurrency: 6 } });
      await first.ends(10);
      expect(await first.close()).toEqual({ running: 0, waiting: 0 });
      expect(new Set(stage.ledger('end'))).toEqual(new Set(stage.ledger('start')));
      await stage.expectAllDone(await stage.start());
      expect(stage.repeats()).toBe(0);
    });

    const excusing = [{ mode: 'fixed', outageGraceMs: excusesOutages ? 600_000 : undefined }, { mode: 'enforce' }];
    test.for(excusing)('a downstream outage fails no job, with %o', async (lane, context) => {
      const stage = await setUp(driver, context, { jobs: 24, attempts: excusesOutages ? 2 : 100, leaseSeconds: 6 });
      await stage.expectAllDone(await stage.start({ outageMs: 4000, lane }));
      expect(stage.repeats()).toBeGreaterThan(0);
      expect(stage.ledger('end')).toHaveLength(24);
    });

    test('a poison job uses up its attempts, and no other is repeated', async (context) => {
      const stage = await setUp(driver, context, { jobs: 20, attempts: 2, leaseSeconds: 6 });
      await stage.expectAllDone(await stage.start({ poison: 3 }), [3]);
      expect(stage.ledger('start').filter((id) => id === 3)).toHaveLength(2);
      expect(stage.repeats()).toBe(1);
    });

    test.runIf(renews)('a job that outlives its lease runs once', async (context) => {
      const stage = await setUp(driver, context, { jobs: 8, leaseSeconds: 6 });
      await stage.expectAllDone(await stage.start({ slow: { id: 2, ms: [14_000, 0] } }));
      expect(
        stage.ledger('start').toSorted((a, b) => a - b),
        stage.log(),
      ).toEqual(range(8));
    });

    test.runIf(!renews)(
      'a job that outlives its lease runs again, and its late failure is not heard',
      async (context) => {
        const stage = await setUp(driver, context, { jobs: 8, attempts: 2, leaseSeconds: 6 });
        await stage.expectAllDone(await stage.start({ slow: { id: 2, ms: [9000, 3500], fails: true } }));
        expect(stage.repeats()).toBe(1);
      },
    );

    test.runIf(FULL || !isVariant)('the Nest module gives it its mode, and drains it', async (context) => {
      const stage = await setUp(driver, context, { jobs: 8 });
      const worker = await stage.start({ nest: { mode: 'observe' }, slow: { id: 7, ms: [3000, 0] } });
      await context.expect.poll(() => stage.ledger('start'), PATIENT).toHaveLength(8);
      expect(await worker.close()).toEqual(['observe']);
      expect([stage.ledger('end').length, await stage.state()]).toEqual([8, { left: 0, dead: 0 }]);
    });

    test.runIf(FULL || !isVariant)('flyball run shows its lane in the metrics, and drains it', async (context) => {
      const stage = await setUp(driver, context, { jobs: 8 });
      const port = await freePort();
      const worker = await stage.startInCli({ lane: { mode: 'observe' } }, port);
      const metrics = () => fetch(`http://127.0.0.1:${port}/metrics`).then((response) => response.text());
      await context.expect.poll(metrics, PATIENT).toMatch(/^flyball_\w+\{lane="[^"]*jobs[^"]*",.*"success".*\} 8$/m);
      await stage.expectAllDone(worker);
    });
  });
  describe('beside its native worker', { concurrent: false }, () => dropIn(driver));
}

/** These disturb the server, so each runs alone, for the drivers of all its kinds of queue at once. */
export function conformanceUnderFaults(serverOf, ...drivers) {
  const forEach = (context, queue, step) =>
    Promise.all(drivers.map(async (driver) => step(await setUp(driver, context, queue))));

  test('conformance: a server restart loses nothing, and only what was held is repeated', async (context) => {
    const pairs = await forEach(context, { jobs: 60, leaseSeconds: 10 }, async (stage) => {
      const worker = await stage.start({ ms: 400 });
      await worker.ends(6);
      return [stage, worker];
    });
    await serverOf().restart();
    for (const [stage, worker] of pairs) {
      await stage.expectAllDone(worker);
      expect(stage.repeats()).toBeLessThanOrEqual(2 * CONCURRENCY);
    }
  });

  test.runIf(drivers.every(({ ownsConnection = true }) => ownsConnection))(
    'conformance: nothing keeps the process alive after a close, with the server frozen',
    async (context) => {
      const workers = await forEach(context, { jobs: 60 }, async (stage) => {
        const worker = await stage.start({ ms: 400, closeMs: 100 });
        await worker.ends(2);
        return worker;
      });
      context.onTestFinished(serverOf().freeze());
      await sleep(500);
      await Promise.all(workers.map((worker) => worker.close()));
    },
  );
}
