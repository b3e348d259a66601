import type { Feeder } from '../../src/core/feeder.ts';

// These are not exported by the package. They come from the build, since the TypeScript loader slows closures down.
export const { createController, internalsOf }: typeof import('../../src/core/controller/create.ts') = await import(
  new URL('../../dist/core/controller/create.js', import.meta.url).href
);

export const sampler = (): { cpu: number; heap: number } => ({ cpu: 0.1, heap: 0.1 });

/** A queue with a fixed backlog that never polls, so that only admission is timed. */
export const stillFeeder = (backlog: number): Feeder => ({
  fetches: true,
  waiting: () => backlog,
  wake() {},
  close: async () => ({ running: 0, waiting: 0 }),
});
