import { setTimeout as sleep } from 'node:timers/promises';
import { createProducer, createTopic, produce } from '../../servers/kafka.ts';
import type { ClientName } from '../../servers/kafka-clients.ts';
import { waitUntil } from '../../servers/support/index.ts';
import { printTable } from '../support/table.ts';
import { type Contender, flyball, type Source } from './contenders.ts';
import { randomKey } from './topics.ts';

const PER_SECOND = 400;
const PHASE_MS = 20_000;
/** The downstream turns three times slower, and has room for three times as many calls. It needs 20 slots, then 60. */
const BEFORE = { serviceMs: 50, servers: 30 };
const AFTER = { serviceMs: 150, servers: 90 };

const CONTENDERS: Record<string, Contender> = {
  'low guess, 16': flyball({ concurrency: 16 }),
  'tuned for the first half, 30': flyball({ concurrency: BEFORE.servers }),
  'tuned with hindsight, 90': flyball({ concurrency: AFTER.servers }),
  enforce: flyball({ mode: 'enforce' }),
};

async function sendSteadily(address: string, topic: string, run: { startedAt: number }): Promise<number> {
  const producer = createProducer(address);
  await producer.connect();
  run.startedAt = performance.now();
  let sent = 0;
  for (let elapsed = 0; elapsed < 2 * PHASE_MS; elapsed = performance.now() - run.startedAt) {
    const length = Math.floor((elapsed * PER_SECOND) / 1000) - sent;
    const messages = Array.from({ length }, () => ({ key: randomKey(), value: String(performance.now()) }));
    sent += length;
    if (length > 0) await producer.send({ topic, messages });
    await sleep(10);
  }
  await producer.disconnect();
  return sent;
}

/** Each contender has a downstream of its own, whose calls slow down in proportion once they outnumber its servers. */
async function watch(contender: Contender, source: Source, run: { startedAt: number }) {
  const halves: [number[], number[]] = [[], []];
  const isLate = (at: number): boolean => at - run.startedAt >= PHASE_MS;
  let [calls, joined] = [0, false];
  const stop = await contender(source, async (value) => {
    joined = true;
    if (value === null) return;
    const { serviceMs, servers } = isLate(performance.now()) ? AFTER : BEFORE;
    await sleep(serviceMs * (0.8 + 0.4 * Math.random()) * Math.max(1, ++calls / servers));
    calls--;
    const now = performance.now();
    halves[isLate(now) ? 1 : 0].push(now - Number(value));
  });
  await waitUntil('the consumer has joined', () => joined);
  return { halves, stop };
}

function summary(times: number[]): number[] {
  const sorted = times.toSorted((a, b) => a - b);
  return [0.5, 0.99].map((share) => Math.round(sorted[Math.floor(share * sorted.length)] ?? Number.NaN));
}

export async function residence(address: string, [client = 'kafkajs']: readonly ClientName[]): Promise<void> {
  const topic = await createTopic(address);
  await produce(address, topic, [{ value: null }]);
  const run = { startedAt: Infinity };
  const watched = await Promise.all(
    Object.values(CONTENDERS).map((one) => watch(one, { client, address, topic }, run)),
  );
  const sent = await sendSteadily(address, topic, run);
  const rows = watched.map(({ halves }, index) => [
    Object.keys(CONTENDERS)[index] as string,
    ...halves.flatMap(summary),
    sent - halves.flat().length,
  ]);
  await Promise.all(watched.map(({ stop }) => stop()));
  console.log(
    `${PER_SECOND} records/s through ${client}; ms from sent to finished, before and after the downstream slows.\n`,
  );
  printTable(
    ['Concurrency', 'median before', 'p99 before', 'median after', 'p99 after', 'unfinished at the end'],
    rows,
  );
}
