import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const entry = new URL('../../src/index.ts', import.meta.url).href;

/** Runs a program on the real clock and sampler; the test would time out if it never exited. */
function program(body, ...flags) {
  const source = `import { createLimiter, defaultController } from '${entry}'; ${body}`;
  return promisify(execFile)(process.execPath, [
    ...flags,
    '--import=tsx',
    '--expose-gc',
    '--input-type=module',
    '-e',
    source,
  ]);
}

test('a program exits by itself once its work is done, and not while paced work waits', async () => {
  const { stdout, stderr } = await program(`
    const { run } = createLimiter({ mode: 'enforce', rate: 100, timeoutMs: 1e9 });
    for (const value of [1, 2, 3]) run(() => console.log(value));
  `);
  expect({ stdout, stderr }).toEqual({ stdout: '1\n2\n3\n', stderr: '' });
});

test('a timer gets its turn between tasks that never yield', async () => {
  const { stdout } = await program(`
    const { run } = createLimiter({ mode: 'enforce' });
    let fired = false;
    setTimeout(() => (fired = true), 0);
    while (!fired) await run(async () => {});
    console.log('turned');
  `);
  expect(stdout).toBe('turned\n');
});

test('a deadlock on its own lane fails the program, and says why', async () => {
  const failure = await program(`
    const { run } = createLimiter({ concurrency: 1 });
    run(() => run(() => {}));
  `).catch((error) => error);
  expect(failure).toMatchObject({ code: 1, stderr: expect.stringMatching(/FLYBALL_STALLED.*its own lane/) });
});

test.each(['fixed', 'enforce'])('in %s mode, one deadlock after another is rejected', async (mode) => {
  const { stdout } = await program(`
    const { run } = createLimiter({ mode: '${mode}', concurrency: 1, maxConcurrency: 1 });
    for (const round of [1, 2, 3]) await run(() => run(() => {})).catch((error) => console.log(error.code));
    console.log(await run(() => 'usable'));
  `);
  expect(stdout).toBe(`${'FLYBALL_STALLED\n'.repeat(3)}usable\n`);
});

test('a close that times out on 500,000 waiting calls fits the heap that they fit', async () => {
  const body = `
    const { run, close } = createLimiter();
    const task = () => new Promise((resolve) => setTimeout(resolve, 1));
    let rejected = 0;
    const count = () => rejected++;
    for (let index = 0; index < 500_000; index++) run(task).catch(count);
    const { waiting } = await close({ timeoutMs: 10 });
    await new Promise(setImmediate);
    console.log(waiting > 400_000 && rejected === waiting);
  `;
  expect((await program(body, '--max-old-space-size=256')).stdout).toBe('true\n');
});

test("the controller's timer carries no caller's async context", async () => {
  const { stdout } = await program(`
    const storage = new (await import('node:async_hooks')).AsyncLocalStorage();
    const law = () => ({ record() {}, pulse: () => ({ limit: 7, reason: 'pulsed' }) });
    await storage.run('tenant', () => {
      defaultController().on('decision', ({ reason }) => reason === 'pulsed' && console.log(storage.getStore()));
      return createLimiter({ mode: 'enforce', law }).run(() => new Promise((resolve) => {
        const alive = setInterval(() => {}, 1000);
        defaultController().on('decision', ({ reason }) => reason === 'pulsed' && resolve(clearInterval(alive)));
      }));
    });
  `);
  expect(stdout).toBe('undefined\n');
});

test.each(["['setTimeout', 'Date']", "['setTimeout']"])("node:test's fake timers drive a limiter: %s", async (apis) => {
  const { stdout } = await program(`
    const { mock } = await import('node:test');
    await createLimiter({ mode: 'enforce' }).run(() => {});
    for (const mode of ['fixed', 'enforce']) {
      mock.timers.enable({ apis: ${apis} });
      const { run } = createLimiter({ mode, rate: 2 });
      let ran = 0;
      for (let count = 0; count < 20; count++) run(() => ran++);
      for (let ms = 0; ms < 4800; ms += 10) {
        mock.timers.tick(10);
        for (let turn = 0; turn < 5; turn++) await null;
      }
      console.log(ran);
      mock.timers.reset();
    }
    await createLimiter({ mode: 'enforce', rate: 100 }).map([1, 2, 3], () => {}).next();
    process.exit();
  `);
  expect(stdout).toBe('10\n10\n');
});

test('a dropped limiter gives up its place on a pool', async () => {
  const { stdout } = await program(`
    const { linkPool } = await import('${new URL('integrations/pool/index.ts', entry).href}');
    const pool = linkPool(new (await import('pg')).default.Pool({ max: 15 }));
    const open = () => void createLimiter({ pool, concurrency: 10 });
    open();
    for (;;) {
      await new Promise(setImmediate);
      gc();
      await new Promise(setImmediate);
      try {
        open();
        break;
      } catch {}
    }
    console.log('opened');
  `);
  expect(stdout).toBe('opened\n');
});

test('limiters that are dropped without a close are collected', async () => {
  const { stdout } = await program(`
    for (const mode of ['fixed', 'observe', 'enforce']) {
      for (let count = 0; count < 100; count++) await createLimiter({ mode }).run(() => {});
    }
    await new Promise(setImmediate);
    gc();
    console.log(defaultController().snapshot().lanes.length);
  `);
  expect(Number(stdout)).toBeLessThan(10);
});
