import { defineConfig } from 'vitest/config';
import { ENTRIES } from './test/support/compile.ts';

export default defineConfig({
  // For the tests that import flyball as its users do.
  resolve: {
    alias: Object.entries(ENTRIES).map(([name, replacement]) => ({ find: new RegExp(`^${name}$`), replacement })),
  },
  test: {
    include: ['test/**/*.test.{ts,js}'],
    // These need more than Node: see the test:servers and test:package scripts.
    exclude: ['test/servers/**', 'test/package/**', '**/node_modules/**'],
    // A guard against hangs, not a speed limit.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
