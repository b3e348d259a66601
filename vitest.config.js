import { defineConfig } from 'vitest/config';
import { ENTRIES } from './test/support/compile.ts';

// `npm run test:slow` runs these two lists, so that `npm test` takes under a minute.

const SLOW = [
  // These start whole programs.
  'test/cli/{run,tune,tune-search}.test.ts',
  'test/conductor/programs.test.ts',
  'test/demo/process.test.ts',
  'test/docs/{examples,recipes}.test.ts',
  'test/docs/model-batch.test.ts',
  'test/telemetry/replicas.test.ts',
  'test/nestjs/application.test.ts',
  'test/process/lifetime.test.ts',
  'test/release/*.test.ts',
  'test/store/store.test.ts',
  // These run many tasks, or many lanes.
  'test/core/{compare,keep-under,invariants,reported-quotas,watchdog}.test.ts',
  'test/conductor/{contract,faults}.test.ts',
  'test/laws/{knee,knee-failures,knee-recovery,reported-failures}.test.ts',
  'test/limiter/{keyed,serving}.test.ts',
  'test/process/{cap,capacity,ledger,memory,overlap}.test.ts',
  'test/shared/sharing.test.ts',
  'test/stream/{adapting,schedules}.test.ts',
  'test/worker/{invariants,outage,pickup,round-trip,sharing}.test.ts',
];

const SIMULATOR = ['test/simulator*.test.ts', 'test/simulator/**/*.test.ts'];

/** These need more than Node: see the test:servers and test:package scripts. */
const ELSEWHERE = ['test/servers/**', 'test/package/**', '**/node_modules/**'];

const project = (name, include, exclude = []) => ({ extends: true, test: { name, include, exclude } });

export default defineConfig({
  // For the tests that import flyball as its users do.
  resolve: {
    alias: Object.entries(ENTRIES).map(([name, replacement]) => ({ find: new RegExp(`^${name}$`), replacement })),
  },
  test: {
    projects: [
      project('quick', ['test/**/*.test.{ts,js}'], [...SLOW, ...SIMULATOR, ...ELSEWHERE]),
      project('slow', SLOW),
      project('simulator', SIMULATOR),
    ],
    // The default leaves a core free, which on two cores doubles the time.
    maxWorkers: '100%',
    // A guard against hangs, not a speed limit.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
