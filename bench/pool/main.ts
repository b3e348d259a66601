// What a heartbeat that shares a pool of 50 sees, with and without the link, on real PostgreSQL.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type Postgres, startPostgres } from '../../servers/postgres.ts';
import { createController, createLimiter } from '../../src/index.ts';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { type Cell, printTable } from '../support/table.ts';

const POOL_SIZE = 50;
const RUN_MS = 5000;
const HEARTBEAT_MS = 100;
const HOLD_SECONDS = 0.2;

interface Case {
  readonly callers: number;
  readonly connectionsPerTask: number;
  readonly linked: boolean;
}

async function measure(server: Postgres, { callers, connectionsPerTask, linked }: Case): Promise<Cell[]> {
  const pool = new pg.Pool({ ...server.connection, max: POOL_SIZE });
  await Promise.all(Array.from({ length: POOL_SIZE }, () => pool.query('select pg_sleep(0.1)')));
  const controller = createController();
  controller.on('warning', () => {});
  const limiter = createLimiter(
    linked
      ? {
          controller,
          concurrency: Math.floor((POOL_SIZE - 5) / connectionsPerTask),
          pool: linkPool(pool, { connectionsPerTask }),
        }
      : { controller, concurrency: callers },
  );
  const state = { running: true, finished: 0, sent: 0 };
  const end = sleep(RUN_MS).then(() => {
    state.running = false;
  });

  // At the end each task lets go of what it holds, which also undoes a deadlock.
  async function hold(connections: number): Promise<void> {
    const client = await pool.connect();
    try {
      if (!state.running) return;
      await client.query('select pg_sleep($1)', [HOLD_SECONDS / connectionsPerTask]);
      if (connections > 1) await Promise.race([hold(connections - 1), end]);
    } finally {
      client.release();
    }
  }

  async function call(): Promise<void> {
    while (state.running) {
      await limiter.run(() => hold(connectionsPerTask));
      if (state.running) state.finished++;
    }
  }

  const work = Array.from({ length: callers }, call);
  const answeredMs: number[] = [];
  async function beat(): Promise<void> {
    const sentAt = performance.now();
    state.sent++;
    await pool.query('select 1');
    if (state.running) answeredMs.push(performance.now() - sentAt);
  }
  for (await sleep(HEARTBEAT_MS); state.running; await sleep(HEARTBEAT_MS)) work.push(beat());
  await Promise.all(work);
  await controller.close();
  await pool.end();

  answeredMs.sort((a, b) => a - b);
  const at = (part: number): Cell => answeredMs[Math.floor(part * (answeredMs.length - 1))]?.toFixed(1) ?? '';
  const label = `${callers} × ${connectionsPerTask}`;
  return [label, linked ? 'yes' : 'no', state.finished, `${answeredMs.length} of ${state.sent}`, at(0.5), at(1)];
}

const server = await startPostgres();
try {
  const rows: Cell[][] = [];
  for (const load of [
    { callers: 100, connectionsPerTask: 1 },
    { callers: 45, connectionsPerTask: 3 },
  ]) {
    for (const linked of [false, true]) rows.push(await measure(server, { ...load, linked }));
  }
  printTable(
    ['Tasks × connections', 'Linked', 'Tasks finished', 'Heartbeats answered', 'Median ms', 'Slowest ms'],
    rows,
  );
} finally {
  await server.stop();
}
