import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.{ts,js}'],
    // These need a real server: see `npm run test:servers`.
    exclude: ['test/servers/**', '**/node_modules/**'],
    // A guard against hangs, not a speed limit.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
