import { expect, test } from 'vitest';
import { installConfluent } from '../../../servers/kafka-confluent.ts';
import { run } from '../../../servers/support/index.ts';
import { FULL } from '../../support/full.ts';

// The oldest release of the peer range, and one halfway. The range of kafkajs holds one release.
test.runIf(FULL).each(['1.0.0', '1.5.0'])(
  "the contract holds on Confluent's client %s",
  { timeout: 900_000 },
  async (version) => {
    await installConfluent(version);
    const suite = ['--import=tsx', 'servers/run.ts', 'kafka', '--file=contract', '--test=[cC]onfluent'];
    const output = await run(process.execPath, suite, { env: { ...process.env, CONFLUENT_VERSION: version } });
    expect(output).toMatch(/Tests.*\d+ passed/);
  },
);
