import { existsSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

// run.ts starts vitest once for each suite.
const suite = `test/servers/${process.env.SERVER_SUITE}`;
const setup = `${suite}/setup.ts`;

export default defineConfig({
  test: {
    include: [`${suite}/**/*.test.{ts,js}`],
    globalSetup: existsSync(setup) ? [setup] : [],
    fileParallelism: false,
    // Guards against hangs. A hook may have to install its server first.
    testTimeout: 240_000,
    hookTimeout: 600_000,
    teardownTimeout: 60_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
