import { afterAll, beforeAll, describe, vi } from 'vitest';
import { LATEST_PG_BOSS, schemaOf, startBoss } from '../../../servers/pg-boss.ts';
import { startPostgres } from '../../../servers/postgres.ts';
import { conformance, conformanceUnderFaults, range } from '../../conformance/suite.ts';
import { FULL } from '../../support/full.ts';

vi.setConfig({ maxConcurrency: 7 });

// Expired jobs are found every second, under the names that the releases have for that.
const SUPERVISION = { maintenanceIntervalSeconds: 1, superviseIntervalSeconds: 1, monitorIntervalSeconds: 1 };
const VERSIONS = FULL ? ['10.4.2', LATEST_PG_BOSS] : [LATEST_PG_BOSS];

let postgres;
let serial = 0;
const bosses = {};
beforeAll(async () => {
  postgres = await startPostgres({ settings: { synchronous_commit: 'on' } });
  for (const version of VERSIONS) {
    bosses[version] = await startBoss(version, { ...postgres.connection, ...SUPERVISION });
    // Version 10 can deadlock if it makes a queue while others are in use.
    for (const index of range(50)) await bosses[version].createQueue(`jobs-${index}`);
  }
});
afterAll(async () => {
  await Promise.all(Object.values(bosses).map((boss) => boss.stop()));
  await postgres?.stop();
});

const driverOf = (version) => ({
  adapter: new URL('adapter.ts', import.meta.url),
  renews: false,
  ownsConnection: false,
  async createQueue({ attempts, leaseSeconds }) {
    const [boss, queue] = [bosses[version], `jobs-${serial++}`];
    const counts = `count(*) FILTER (WHERE state < 'completed')::int AS left, count(*) FILTER (WHERE state = 'failed')::int AS dead`;
    return {
      settings: { version, connection: postgres.connection, queue },
      async add(ids) {
        for (const id of ids)
          await boss.send(queue, { id }, { retryLimit: attempts - 1, expireInSeconds: leaseSeconds });
      },
      state: async () =>
        (await postgres.query(`SELECT ${counts} FROM ${schemaOf(version)}.job WHERE name = '${queue}'`)).rows[0],
    };
  },
});

describe.concurrent.for(VERSIONS)('pg-boss %s', (version) => conformance(driverOf(version)));
conformanceUnderFaults(() => postgres, ...VERSIONS.map(driverOf));
