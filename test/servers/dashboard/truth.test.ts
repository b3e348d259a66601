import { expect, test } from 'vitest';
import { createKeyedLimiter } from '../../../src/index.ts';
import { keepBusy, lawAdvising } from '../../telemetry/support.ts';
import { overflow, PHONE, useBrowser } from './support.ts';

const { openWithPast } = useBrowser();

const keyOf = (keyed, key) => ({ run: (call) => keyed.run(key, call) });

test('lanes that are unwell without a failed call say so', async () => {
  const { field, photograph } = await openWithPast(async ({ clock, limiter }) => {
    const [queues, hangs] = [limiter({ name: 'queues', concurrency: 1000 }), limiter({ name: 'hangs' })];
    keepBusy(hangs, 15, () => new Promise(() => {}));
    keepBusy(hangs, 5, () => clock.sleep(500));
    keepBusy(limiter({ name: 'aborts' }), 1, () => clock.sleep(900).then(() => AbortSignal.abort().throwIfAborted()));
    keepBusy(limiter({ name: 'watched', mode: 'observe', concurrency: 2 }), 9, () => clock.sleep(500));
    for (let sent = 1; sent <= 1250; sent++, await clock.advance(80))
      void queues.run(() => clock.sleep(100 + 20 * sent));
  });
  await field('queues', 'health').toBe('slowing');
  await field('queues', 'action').toContain('Lower concurrency');
  await field('hangs', 'health').toBe('stalled');
  await field('hangs', 'reason').toContain('Of 16 in flight, 15 overdue');
  await field('aborts', 'headline').toBe('Every call is aborted.');
  await field('watched', 'action').toMatch(/^compare\(\)/);
  await photograph('unwell');
});

test("a keyed limiter shows its keys' failures, quotas, advice and cuts, and search finds any key", async () => {
  const { page, row, text, field, names, faults, photograph } = await openWithPast(async ({ clock, controller }) => {
    const quotas = [{ limit: 50, perMs: 600_000 }];
    const hosts = createKeyedLimiter({ controller, name: 'hosts', quotas });
    for (let host = 0; host < 200; host++) await hosts.run(`idle-${host}.example`, () => {});
    keepBusy(keyOf(hosts, 'greedy.example'), 4, () => clock.sleep(100));
    keepBusy(keyOf(hosts, 'broken.example'), 1, () => clock.sleep(1000).then(() => ({ status: 500 })));
    const watched = createKeyedLimiter({ controller, name: 'watched', mode: 'observe', law: lawAdvising(8) });
    keepBusy(keyOf(watched, 'api.example'), 20, () => clock.sleep(500));
    await clock.advance(12_000);
  });
  await field('hosts', 'note').toBe('1 key failing');
  await text(row('hosts').locator('.keys li').first()).toMatch(/broken.example[^]*failing/);
  await text(row('hosts').locator('.quotas')).toMatch(/greedy.example[^]*calls per 10 min[^]*50 \/ 50/);
  await field('watched', 'mode').toBe('observe · advises 8 for one key');
  await text(row('watched').locator('.decisions')).toContain('api.example 16 → 8');
  await photograph('keyed');
  await page.fill('#search', 'IDLE-7.');
  await names().toEqual(['hosts']);
  await text(row('hosts').locator('.keys')).toContain('idle-7.example');
  expect(faults).toEqual([]);
});

async function controlledLanes({ clock, limiter }) {
  for (const name of ['a', 'b', 'c', 'd', 'e', 'f'])
    keepBusy(limiter({ name, concurrency: 1 }), 2, () => clock.sleep(1000));
  const keepUnder = [{ name: 'constructor', max: 1, read: () => 3 }];
  keepBusy(limiter({ name: 'backfill', mode: 'enforce', keepUnder }), 30, () => clock.sleep(500));
  const dial = { limit: 40, reason: 'the test says so' };
  const api = limiter({ name: 'api', concurrency: 10, law: () => ({ record: () => ({ ...dial }) }) });
  keepBusy(api, 60, () => clock.sleep(200));
  const compared = api.compare({ concurrency: 5 });
  await clock.advance(45_000);
  await compared;
  api.update({ mode: 'enforce' });
  for (let step = 0; step < 40; step++, await clock.advance(2000)) dial.limit = (step < 25 ? 30 : 10) + (step % 2);
}

test('a switch of mode, a comparison, a reading and the one great cut can each be seen', async () => {
  const { row, text, field, faults, photograph } = await openWithPast(controlledLanes, {
    hash: '#lane=api&lane=backfill&health=held_back',
  });
  await field('api', 'comparison').toMatch(/Beside a fixed 5, the lane as it is has (1.9|2.0)\d times/);
  await text(row('api').locator('.decisions')).toContain('mode: enforce');
  expect(await row('api').locator('.decisions').innerText()).not.toContain('settings were changed');
  const plot = row('api').locator('.plot').first();
  await expect.poll(() => plot.locator('.mark.cut:not(.slight)').count()).toBe(1);
  expect(await plot.locator('.mark.cut.slight').count()).toBeGreaterThan(10);
  await field('backfill', 'bound').toBe('keepUnder: constructor');
  await text(row('backfill').locator('.quotas')).toMatch(/keepUnder: constructor\s+3 \/ 1/);
  expect(await row('api').page().locator('[aria-pressed=true]').innerText()).toBe('held back 8');
  await photograph('controls');
  expect(faults).toEqual([]);
});

test("on a phone, a link lands on the lane's name, also at a second click", async () => {
  const { page, row, photograph } = await openWithPast(controlledLanes, { ...PHONE, hash: '#lane=backfill' });
  async function expectInView(name) {
    await expect.poll(() => row(name).locator('canvas').count()).toBe(3);
    await page.waitForResponse(/state\.json/);
    const { y } = await row(name).locator('[data-field=name]').boundingBox();
    expect([y >= 0, y < 100], `${name} is at ${y}`).toEqual([true, true]);
  }
  await expectInView('backfill');
  for (let click = 0; click < 2; click++) {
    await page.locator('#decisions a', { hasText: 'api' }).first().click();
    await expectInView('api');
  }
  expect(await overflow(page)).toBe(0);
  await photograph('phone-link');
});
