import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { startChild } from '../../servers/support/index.ts';

/** Starts a program that calls `closeOnSignal`, and waits until it is ready. Its `close` checks that the process ends. */
export async function startProgram(url, settings) {
  const child = await startChild(process.execPath, ['--import=tsx', fileURLToPath(url), JSON.stringify(settings)]);
  onTestFinished(() => child.kill());
  await child.waitUntil('it is ready', () => child.log().includes('ready'));
  return {
    ...child,
    async close() {
      process.kill(child.pid, 'SIGTERM');
      await child.waitUntil('it has closed', () => child.log().includes('closed')).catch(() => {});
      expect(await child.exited, child.log()).toBe(0);
      return JSON.parse(child.log().match(/closed (.*)/)[1]);
    },
  };
}
