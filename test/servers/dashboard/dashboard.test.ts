import { expect, test } from 'vitest';
import { createWorker } from '../../../src/feeders/worker/index.ts';
import { FULL } from '../../support/full.ts';
import { lawAdvising, openEveryKindOfLane } from '../../telemetry/support.ts';
import { manyLanes, overflow, PHONE, useBrowser } from './support.ts';

const { open } = useBrowser();

/** How many pixels of a plot have a colour, as its grid and labels do not. */
const colouredPixels = (canvas) =>
  canvas.evaluate((node) => {
    // Reads a copy: Chromium warns on the console when one canvas is read twice.
    const copy = new OffscreenCanvas(node.width, node.height).getContext('2d');
    copy.drawImage(node, 0, 0);
    const { data } = copy.getImageData(0, 0, node.width, node.height);
    return data.filter((red, at) => at % 4 === 0 && data[at + 3] > 200 && Math.abs(red - data[at + 2]) > 80).length;
  });

test.each(FULL ? ['light', 'dark'] : ['dark'])(
  'shows lanes, advice, plots, decisions and warnings (%s)',
  async (colorScheme) => {
    const { page, row, text, faults, photograph } = await open(openEveryKindOfLane, { colorScheme });
    await text(row('watched')).toContain('enforce would next raise the limit from 2 to 5');
    await text(row('watched')).toContain('The test says so.');
    await text(row('warned')).toContain('compare() tells whether');
    await text(row('queue')).toContain('Keeping up.');
    await text(row('db')).toContain('The connection pool is fully booked.');
    await text(page.locator('#meters')).toMatch(/CPU\s+25%\s+live heap\s+13%\s+resident memory\s+50%/);
    await text(page.locator('#decisions')).toMatch(/watched\s+advice: 2 → 5/);
    await text(page.locator('#warnings')).toContain('FLYBALL_OPTION_IGNORED');
    await expect.poll(() => row('watched').locator('canvas').count()).toBe(3);
    await expect.poll(() => colouredPixels(row('watched').locator('canvas').first())).toBeGreaterThan(10);

    const background = await page.evaluate('getComputedStyle(document.body).backgroundColor');
    expect(Number(/\d+/.exec(background)[0]) < 128).toBe(colorScheme === 'dark');
    await photograph(colorScheme);
    expect(faults).toEqual([]);
  },
);

test('follows lanes as they open, change and close', async () => {
  const { page, clock, limiter, load, row, text, names, faults } = await open(() => {});
  await text(page.locator('#empty')).toContain('No lane is open');
  const lane = limiter({ name: 'db', concurrency: 2 });
  load(lane, 5, 100);
  await text(row('db')).toMatch(/2 \/ 2\s+waiting\s+3/);
  await clock.advance(300);
  await text(row('db')).toContain('5 success');
  await lane.close();
  await names().toEqual([]);
  expect(faults).toEqual([]);
});

test('a worker that cannot reach its queue is not said to keep up', async () => {
  const source = { poll: () => Promise.reject(new Error('refused')), report: async () => {} };
  const { clock, row, text } = await open(async ({ controller, clock }) => {
    controller.on('warning', () => {});
    createWorker({ controller, name: 'mail', source, handler: () => {} });
    await clock.advance(1000);
  });
  await text(row('mail')).toContain('Polls of the queue are failing.');
  source.poll = async () => [];
  await clock.advance(60_000);
  await text(row('mail')).toContain('Keeping up.');
});

test('finds the lanes that matter among 305', async () => {
  const { page, row, text, names, faults, photograph } = await open(manyLanes);
  await text(page.locator('#totals')).toContain('305 lanes');
  await names().toHaveLength(20);
  await photograph('many');

  await page.selectOption('#order', 'waiting');
  await names().toMatchObject({ 0: 'queue-290', 1: 'queue-77', 2: 'queue-0' });
  await page.getByRole('button', { name: 'ceiling 2' }).click();
  await names().toEqual(['queue-290', 'queue-77']);
  await page.getByRole('button', { name: 'ceiling 2' }).click();

  await page.fill('#search', 'QUEUE-304');
  await names().toEqual(['queue-304']);
  await row('queue-304').locator('summary').press('Enter');
  await expect.poll(() => row('queue-304').locator('canvas').count()).toBe(3);

  await page.fill('#search', '');
  while (await page.isVisible('#more')) await page.click('#more');
  await names().toHaveLength(305);
  expect(await page.locator('canvas').count()).toBeLessThanOrEqual(6);
  expect(faults).toEqual([]);
});

test('fits a phone, also after a turn from landscape', async () => {
  const { page, limiter, load, row, text, photograph } = await open(manyLanes, {
    viewport: { width: 740, height: 360 },
  });
  await expect.poll(() => row('queue-0').locator('canvas').count()).toBe(3);
  load(limiter({ name: `a${'_very_long_name'.repeat(12)}` }), 12_345, 1000);
  await page.setViewportSize(PHONE.viewport);
  await text(page.locator('#totals')).toContain('306 lanes');
  await expect.poll(async () => (await row('queue-0').locator('canvas').first().boundingBox()).width).toBeLessThan(320);
  expect(await overflow(page)).toBe(0);
  await photograph('phone');
});

test('lane names stay text', async () => {
  const hostile = ['<img src=x onerror="document.title=1">', '</template><b>&amp;', '__proto__', 'a&lane=b#c?%'];
  const { page, row, text, names, faults } = await open(async ({ clock, limiter, load }) => {
    for (const name of hostile) load(limiter({ name, mode: 'enforce', concurrency: 1, law: lawAdvising(2) }), 9, 100);
    await clock.advance(150);
  }, PHONE);
  await names().toEqual(expect.arrayContaining(hostile));
  for (const name of hostile) {
    await text(page.locator('#decisions')).toContain(name);
    await expect.poll(() => row(name).locator('canvas').count()).toBe(3);
  }
  expect([await page.title(), await page.locator('main img').count(), await overflow(page)]).toEqual(['flyball', 0, 0]);
  expect(faults).toEqual([]);
});

test.each([
  ['drops connections', (request) => request.socket.destroy()],
  // The page waits five seconds for an answer.
  ...(FULL ? [['never answers', () => {}]] : []),
  ['is replaced by an error page', (_, response) => response.writeHead(502).end('<h1>Bad gateway</h1>')],
])('says so when the process %s, and recovers', async (_, fault) => {
  const { page, server, text, names, photograph } = await open(openEveryKindOfLane);
  await names().toHaveLength(4);
  server.fault = fault;
  await expect.poll(() => page.isVisible('#lost')).toBe(true);
  await text(page.locator('#lost')).toMatch(/Connection lost.* from \d\d:\d\d:\d\d/);
  await names().toHaveLength(4);
  await photograph('lost');
  server.fault = undefined;
  await text(page.locator('#status')).toBe('Live');
  expect(await page.isVisible('#lost')).toBe(false);
});
