import { expect, test, vi } from 'vitest';
import { npmPackage, runSuiteWith } from '../../../servers/support/index.ts';
import { FULL } from '../../support/full.ts';

// Much of each run is waiting.
vi.setConfig({ maxConcurrency: 2 });

// Each end of each major, one that claims unasked after a failure, and one that does so after a job has been moved.
test.runIf(FULL).concurrent.each(['5.0.0', '5.30.1', '5.70.4', '5.81.6', '6.0.0'])(
  'the suite passes on BullMQ %s',
  async (version) => {
    const folder = await npmPackage('bullmq', version, version.startsWith('6') ? ['ioredis@5', 'pg@8'] : []);
    expect(await runSuiteWith('bullmq', folder, ['bullmq'])).toMatch(/Tests.*\d+ passed/);
  },
);
