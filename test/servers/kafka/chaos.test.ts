import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createTopic, produce, startKafka, withAdmin } from '../../../servers/kafka.ts';
import { startChild, tempFolder, waitUntil } from '../../../servers/support/index.ts';
import { FULL } from '../../support/full.ts';

const [WAVE, KEYS] = [17_000, 1000];
// It starts two JVMs and eight Node processes, which a busy machine stretches to minutes.
const PATIENCE = { timeout: 600_000 };
const MEMBER = fileURLToPath(new URL('member.ts', import.meta.url));

let broker;
beforeAll(async () => {
  if (FULL) broker = await startKafka();
});
afterAll(() => broker?.stop());

async function createGroup(client) {
  const topic = await createTopic(broker.address, 6);
  const path = join(tempFolder('journal'), 'journal');
  writeFileSync(path, '');
  const journal = () =>
    readFileSync(path, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' ').map(Number));
  const group = {
    topic,
    journal,
    produced: 0,
    async addWave() {
      const numbers = Array.from({ length: WAVE }, () => group.produced++);
      await produce(
        broker.address,
        topic,
        numbers.map((n) => ({ key: `k${n % KEYS}`, value: String(n) })),
      );
    },
    async join() {
      const member = await startChild(process.execPath, [
        '--import',
        'tsx',
        MEMBER,
        client,
        broker.address,
        topic,
        path,
      ]);
      onTestFinished(() => member.kill());
      return member;
    },
    /** Waits until the member finishes a further record, and gives it more if the log runs out first. */
    async atWork(member) {
      const from = journal().length;
      const works = async () => {
        const lines = journal();
        if (lines.slice(from).some(([, pid]) => pid === member.pid)) return true;
        if (group.produced - new Set(lines.map(([n]) => n)).size < WAVE / 8) await group.addWave();
        return false;
      };
      await member.waitUntil('it finishes a record', works, { intervalMs: 250 });
    },
  };
  return group;
}

test.runIf(FULL)(
  'no record is lost or out of order through joins, leaves, kills and a broker crash',
  PATIENCE,
  async () => {
    const groups = { kafkajs: await createGroup('kafkajs'), confluent: await createGroup('confluent') };
    const forEach = (step) => Promise.all(Object.entries(groups).map(([client, group]) => step(group, client)));

    await forEach(async (group) => {
      const [leaver, victim] = [await group.join(), await group.join()];
      await group.addWave();
      await group.atWork(leaver);
      await group.atWork(victim);
      group.survivor = await group.join();
      await group.atWork(group.survivor);
      await group.addWave();
      await group.atWork(victim);
      await victim.kill();
      await group.addWave();
      await group.atWork(leaver);
      await leaver.stop();
      expect(await leaver.exited, leaver.log()).toBe(0);
      group.lateVictim = await group.join();
      await group.atWork(group.lateVictim);
    });
    await forEach(async (group) => {
      await group.addWave();
      await group.atWork(group.survivor);
    });
    await broker.kill();
    await broker.restart();

    await forEach(async (group, client) => {
      await group.addWave();
      await group.atWork(group.lateVictim);
      await group.lateVictim.kill();
      do await group.addWave();
      while (group.produced <= 100_000);
      const committed = () =>
        withAdmin(broker.address, async (admin) => {
          const [{ partitions }] = await admin.fetchOffsets({ groupId: group.topic, topics: [group.topic] });
          return partitions.reduce((sum, { offset }) => sum + Number(offset), 0);
        });
      await waitUntil('all is committed', async () => (await committed()) === group.produced, { intervalMs: 500 });
      await group.survivor.stop();
      expect(await group.survivor.exited, group.survivor.log()).toBe(0);

      const finished = new Set();
      const journal = group.journal();
      const early = journal.filter(([n]) => finished.add(n) && n >= KEYS && !finished.has(n - KEYS));
      const repeats = journal.length - finished.size;
      console.log(`${client}: ${group.produced} records, ${group.produced - finished.size} lost, ${repeats} repeated`);
      expect({ finished: finished.size, early }).toEqual({ finished: group.produced, early: [] });
      expect(repeats).toBeLessThan(group.produced / 2);
    });
  },
);
