import { expect, test } from 'vitest';
import { copyProjectWith, npmPackage, run } from '../../../servers/support/index.ts';
import { FULL } from '../../support/full.ts';

const API = '@opentelemetry/api';

test.each(FULL ? ['1.9.0', '1.10.0'] : ['1.10.0'])(
  'the metrics are reported through version %s of the API',
  async (version) => {
    const cwd = copyProjectWith(API, await npmPackage(API, version));
    const args = ['node_modules/vitest/vitest.mjs', 'run', 'test/telemetry/metrics.test.ts'];
    expect(await run(process.execPath, args, { cwd })).toMatch(/Tests.*\d+ passed/);
  },
);
