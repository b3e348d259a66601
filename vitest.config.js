import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.{ts,js}'],
    // These need more than Node: see the test:servers and test:package scripts.
    exclude: ['test/servers/**', 'test/package/**', '**/node_modules/**'],
    // A guard against hangs, not a speed limit.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
