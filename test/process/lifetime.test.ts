import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const entry = new URL('../../src/index.ts', import.meta.url).href;

/** Runs a program on the real clock and sampler; the test would time out if it never exited. */
function program(body) {
  const source = `import { createLimiter, defaultController } from '${entry}'; ${body}`;
  return promisify(execFile)(process.execPath, ['--import=tsx', '--expose-gc', '--input-type=module', '-e', source]);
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

test('a deadlock on its own lane is explained before the program exits', async () => {
  const { stderr } = await program(`
    const { run } = createLimiter({ concurrency: 1 });
    run(() => run(() => {}));
  `);
  expect(stderr).toMatch(/FLYBALL_STALLED.*its own lane/);
});

test('a dropped limiter gives up its place on a pool', async () => {
  const { stdout } = await program(`
    const { linkPool } = await import('${new URL('pool/index.ts', entry).href}');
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
