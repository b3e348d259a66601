import { defineConfig } from 'vitest/config';
import { ENTRIES } from './test/support/compile.ts';

// `npm run test:slow` runs these two lists, so that `npm test` takes under a minute.

/** These start whole programs, or wait in real time. */
const PROGRAMS = [
  'test/cli/run.test.ts',
  'test/conductor/programs.test.ts',
  'test/demo/process.test.ts',
  'test/nestjs/application.test.ts',
  'test/process/lifetime.test.ts',
  'test/release/*.test.ts',
  'test/store/store.test.ts',
];

/** These run for long on the injected clock. */
const SIMULATIONS = [
  'test/simulator*.test.ts',
  'test/simulator/**/*.test.ts',
  'test/admission/reported-quotas.test.ts',
  'test/control/knee-recovery.test.ts',
  'test/process/cap.test.ts',
  'test/shared/sharing.test.ts',
];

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
      project('quick', ['test/**/*.test.{ts,js}'], [...PROGRAMS, ...SIMULATIONS, ...ELSEWHERE]),
      project('programs', PROGRAMS),
      project('simulations', SIMULATIONS),
    ],
    // The default leaves a core free, which on two cores doubles the time.
    maxWorkers: '100%',
    // A guard against hangs, not a speed limit.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
