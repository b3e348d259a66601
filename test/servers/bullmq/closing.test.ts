import { setTimeout as sleep } from 'node:timers/promises';
import { describe, it, onTestFinished } from 'vitest';
import { freePort, LOOPBACK } from '../../../servers/support/index.ts';
import { startProgram } from '../support.ts';
import { useRedis } from './support.ts';

const setUp = useRedis();
const CLOSER = new URL('closer.ts', import.meta.url);

describe('nothing keeps the process alive after a close', () => {
  async function startBusyAndIdle(options) {
    const [busy, idle] = [setUp(), setUp()];
    await busy.add(3000);
    const start = ({ queue, connection }, work) =>
      startProgram(CLOSER, { queue: queue.name, connection, work, ...options });
    const programs = await Promise.all([start(busy, 'busy'), start(idle, 'idle')]);
    return { redis: busy.redis, close: () => Promise.all(programs.map((program) => program.close())) };
  }

  it('with Redis dead', async () => {
    const { redis, close } = await startBusyAndIdle();
    await redis.restart(close);
  });

  // After the shorter wait, BullMQ is already replacing its blocking connection.
  it.each([5, 0.1])('with Redis frozen, and a drainDelay of %d s', async (drainDelay) => {
    const { redis, close } = await startBusyAndIdle({ drainDelay });
    onTestFinished(redis.freeze());
    if (drainDelay < 1) await sleep(3500);
    await close();
  });

  it('with a Redis that was never there', async () => {
    const connection = { host: LOOPBACK, port: await freePort() };
    await (await startProgram(CLOSER, { queue: 'none', connection, work: 'unconnected' })).close();
  });

  it('with a sandboxed processor that never ends', async () => {
    const { queue, connection, add } = setUp();
    await add(1);
    await (await startProgram(CLOSER, { queue: queue.name, connection, work: 'sandboxed' })).close();
  });
});
