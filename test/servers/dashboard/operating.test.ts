import { expect, test } from 'vitest';
import { createKeyedLimiter } from '../../../src/index.ts';
import { createWorker } from '../../../src/feeders/worker/index.ts';
import { FULL } from '../../support/full.ts';
import { keepBusy, refusal } from '../../telemetry/support.ts';
import { manyLanes, overflow, PHONE, useBrowser } from './support.ts';

const { open, openWithPast } = useBrowser();

const failAfter = (clock, ms, error) => () => clock.sleep(ms).then(() => Promise.reject(error));

/** Refuses calls beyond its seats. */
function service(clock, seats) {
  let busy = 0;
  return async () => {
    if (busy >= seats) return failAfter(clock, 100, refusal())();
    busy++;
    await clock.sleep(100);
    busy--;
  };
}

async function lanesOfEveryHealth({ clock, controller, limiter }) {
  keepBusy(limiter({ name: 'calm' }), 1, () => clock.sleep(10_000));
  keepBusy(limiter({ name: 'busy', concurrency: 2, quotas: [{ limit: 5000, perMs: 3_600_000 }] }), 9, () =>
    clock.sleep(100),
  );
  keepBusy(limiter({ name: 'throws' }), 1, failAfter(clock, 100, new Error('a bug')));
  keepBusy(limiter({ name: 'hung', concurrency: 2 }), 2, () => new Promise(() => {}));
  keepBusy(limiter({ name: 'floods', concurrency: 20 }), 30, service(clock, 8));
  keepBusy(limiter({ name: 'watches', mode: 'observe', concurrency: 4 }), 8, failAfter(clock, 100, refusal()));
  const source = { poll: () => Promise.reject(new Error('refused')), report: async () => {} };
  createWorker({ controller, name: 'cut-off', source, handler: () => {} });
  const sheds = limiter({ name: 'sheds', concurrency: 1, maxWaiting: 1 });
  for (let second = 0; second < 70; second++) {
    for (let call = 0; call < 6; call++) sheds.run(() => clock.sleep(999)).catch(() => {});
    await clock.advance(1000);
  }
}

const EVERY_HEALTH = '#lane=floods&lane=busy&lane=throws&lane=hung&lane=watches&lane=sheds&lane=cut-off';

test('each lane shows its health, and advice that fits it', async () => {
  const { page, row, text, field, names, faults, photograph } = await openWithPast(lanesOfEveryHealth, {
    hash: EVERY_HEALTH,
  });
  await names().toEqual(['cut-off', 'floods', 'hung', 'throws', 'watches', 'sheds', 'busy', 'calm']);
  const healths = await page.locator('[data-field=health]').allTextContents();
  expect(healths).toEqual(['cannot poll', 'failing', 'stalled', 'failing', 'failing', 'shedding', 'held back', 'fine']);
  await field('throws', 'failed').toBe('100%');
  await field('throws', 'headline').toBe('Calls are failing.');
  await field('hung', 'reason').toContain('the oldest has run for 70 s');
  await field('floods', 'reason').toMatch(
    /^60% of calls failed in the last 10 s. Each second, 80 succeeded, 120 were refused/,
  );
  await field('floods', 'action').toMatch(/^Lower concurrency/);
  await field('watches', 'reason').toContain('calls keep going out');
  await field('watches', 'advice').toBe('Observing only: enforce would send only trial calls.');
  await field('sheds', 'reason').toMatch(/^5 calls a second were rejected/);
  await field('sheds', 'facts').toMatch(/Shed so far: \d+ at a full queue/);
  await text(row('busy').locator('.quotas')).toMatch(/calls per 60 min, in this process\s+1,40\d \/ 5,000/);
  await text(row('calm').locator('.figures')).toMatch(
    /last\s+60 s\s+succeeded \/ s\s+0.1\s+failed\s+0%\s+median\s+10 s\s+p99\s+10 s/,
  );
  await expect.poll(() => page.locator('.lane canvas').count()).toBe(21);
  await photograph('healths');
  expect(faults).toEqual([]);
});

test('filters combine, and the address holds them', async () => {
  const { page, names, text } = await openWithPast(lanesOfEveryHealth);
  const press = (name) => page.locator('#chips').getByRole('button', { name }).click();
  await text(page.locator('#by-health')).toMatch(
    /cannot poll 1\s+stalled 1\s+failing 3\s+shedding 1\s+held back 1\s+fine 1/,
  );
  await press('demand');
  await names().toEqual(['hung', 'throws', 'sheds', 'calm']);
  await press('failing');
  await press('stalled');
  await names().toEqual(['hung', 'throws']);
  await page.fill('#search', 'thr');
  await page.selectOption('#view', 'hour');
  await page.reload();
  await names().toEqual(['throws']);
  expect([await page.inputValue('#search'), await page.inputValue('#view')]).toEqual(['thr', 'hour']);
  expect(await page.locator('[aria-pressed=true]').count()).toBe(3);

  await page.goto(`${page.url().split('#')[0]}#order=constructor&health=__proto__&view=%&mode=observe&lane=gone`);
  await names().toEqual(['watches']);
  await text(page.locator('#missing')).toContain('“gone” is not open');
});

test('a drop of 20 minutes ago can be found, with its time and its cause', async () => {
  const { page, row, text, faults, photograph } = await openWithPast(async ({ clock, limiter }) => {
    let seats = 20;
    const lane = limiter({ name: 'api', mode: 'enforce' });
    let busy = 0;
    keepBusy(lane, 60, async () => {
      await clock.sleep(1000 * Math.max(1, ++busy / seats));
      busy--;
    });
    await clock.advance(10 * 60_000);
    seats = 3;
    await clock.advance(20 * 60_000);
  });
  await text(row('api').locator('.decisions')).toMatch(/08:1[01]:\d\d\s+\d\d → \d\s/);
  await page.selectOption('#view', 'hour');
  const plot = row('api').locator('.plot').first();
  await expect.poll(() => plot.locator('.mark.start').count()).toBe(1);
  const { x, y, width } = await plot.locator('.u-over').boundingBox();
  await page.mouse.move(x + (width * 2) / 3, y + 30);
  await text(plot.locator('.u-legend')).toMatch(/^at\s*08:(09|10):\d\d/);
  await text(row('api').locator('.marked')).toMatch(/^08:(09|10|11):\d\d \d+ → \d+: \w/);
  const cuts = await plot.locator('.mark.cut').evaluateAll((marks) => marks.map(({ offsetLeft }) => offsetLeft));
  expect(cuts.some((left) => Math.abs(left - (width * 2) / 3) < 6)).toBe(true);
  await photograph('hour');
  expect(faults).toEqual([]);
});

test('"Most waiting" sorts again, and the focus stays on its row', async () => {
  const { page, clock, limiter, load, row, names } = await open(manyLanes, { hash: '#order=waiting' });
  const late = limiter({ name: 'z-late', concurrency: 2 });
  await expect.poll(() => page.innerText('#totals')).toContain('306 lanes');
  await row('queue-77').locator('summary').focus();
  load(late, 485, 100_000);
  await names().toMatchObject({ 0: 'queue-290', 1: 'z-late', 2: 'queue-77' });
  await clock.advance(30_000);
  await names().toMatchObject({ 2: 'queue-0', 20: 'queue-77' });
  expect(await page.innerText(':focus [data-field=name]')).toBe('queue-77');
});

test('a link opens a lane far down the list, and "Show more" moves the focus to the first new row', async () => {
  const { page, row, names } = await open(manyLanes, { hash: '#lane=queue-300' });
  await expect.poll(() => row('queue-300').locator('canvas').count()).toBe(3);
  expect((await row('queue-300').boundingBox()).y).toBeLessThan(800);
  await page.locator('#more').press('Enter');
  await names().toHaveLength(61);
  expect(await page.innerText(':focus [data-field=name]')).toBe('queue-20');
  await page.keyboard.press('Enter');
  await expect.poll(() => page.url()).toMatch(/#lane=queue-20&lane=queue-300$/);
});

test('a restart is marked, and the rows that were open open again', async () => {
  const { page, restart, row, text, names } = await openWithPast(lanesOfEveryHealth);
  await row('calm').locator('summary').click();
  await expect.poll(() => page.url()).toContain('lane=calm');
  const next = restart();
  await names().toEqual([]);
  await text(page.locator('#restarted')).toContain('The process restarted at 08:01:15');
  for (const name of ['calm', 'busy']) next.limiter({ name });
  await next.clock.advance(3000);
  await expect.poll(() => row('calm').locator('.mark.start').count()).toBe(3);
  expect(await row('busy').locator('canvas').count()).toBe(0);
});

test.each([
  ['enforce', /Resident memory is at 98% .* limiters run one call at a time/],
  ['observe', /Resident memory is at 98% .* nothing is held back/],
])('full memory beside a lane in %s mode', async (mode, words) => {
  const sampler = () => ({ cpu: 0.1, heap: 0.1, memory: 0.98 });
  const prepare = async ({ clock, limiter }) => {
    keepBusy(limiter({ name: 'api', mode }), 30, () => clock.sleep(100));
    await clock.advance(3000);
  };
  const { page, text, field } = await openWithPast(prepare, {}, { sampler });
  await text(page.locator('#paused')).toMatch(words);
  await text(page.locator('#meters')).toMatch(/resident memory\s+98%/);
  await field('api', 'slots').toBe(mode === 'enforce' ? '1 / 1' : '16 / 16');
});

test("shows a keyed limiter's troubled keys, as text", async () => {
  const key = '<img src=x>.example';
  const { page, row, text, field, photograph } = await openWithPast(async ({ clock, controller }) => {
    const hosts = createKeyedLimiter({ controller, name: 'hosts', mode: 'enforce', concurrency: 2 });
    const of = (host) => ({ run: (call) => hosts.run(host, call) });
    for (const host of ['a.example', 'b.example']) keepBusy(of(host), 4, () => clock.sleep(100));
    keepBusy(of(key), 4, failAfter(clock, 100, refusal()));
    await clock.advance(12_000);
  });
  await field('hosts', 'note').toBe('1 key failing');
  await text(row('hosts').locator('.keys li').first()).toMatch(/<img src=x>.example[^]*failing for 12 s/);
  await field('hosts', 'facts').toContain('Keys: 3 busy of 3 known');
  expect(await page.locator('main img').count()).toBe(0);
  await photograph('keys');
});

test('shows the keys that hang', async () => {
  const { row, text, field } = await openWithPast(async ({ clock, controller }) => {
    const hosts = createKeyedLimiter({ controller, name: 'hosts' });
    keepBusy({ run: (call) => hosts.run('well', call) }, 1, () => clock.sleep(1000));
    void hosts.run('silent', () => new Promise(() => {}));
    await clock.advance(70_000);
  });
  await field('hosts', 'note').toBe('1 key stalled');
  await text(row('hosts').locator('.keys li').first()).toMatch(/silent[^]*stalled for 70 s/);
});

test.each(FULL ? [320, 480, 600, 800, 1120] : [320, 800])('no label runs into another at %i px', async (width) => {
  const viewport = { ...PHONE.viewport, width };
  const { page, names, photograph } = await openWithPast(lanesOfEveryHealth, { viewport, hash: '#lane=watches' });
  await names().toHaveLength(8);
  await expect.poll(() => page.locator('.lane canvas').count()).toBe(3);
  const clashes = await page.locator('summary small, summary [data-field], .meter small').evaluateAll((nodes) => {
    const boxes = nodes
      .filter((node) => node.checkVisibility())
      .map((node) => {
        const range = node.ownerDocument.createRange();
        range.selectNodeContents(node);
        return { words: node.textContent, box: range.getBoundingClientRect() };
      });
    const touch = (a, b) =>
      a.left < b.right + 3 && b.left < a.right + 3 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    return boxes.flatMap((one, at) =>
      boxes
        .slice(0, at)
        .filter(({ box }) => touch(box, one.box))
        .map(({ words }) => [words, one.words]),
    );
  });
  expect([clashes, await overflow(page)]).toEqual([[], 0]);
  await photograph(`width-${width}`);
});
