import type { Feeder } from '../../src/admission/feeder.ts';

// These are not exported by the package. They come from the build, since the TypeScript loader slows closures down.
export const { createController, hubOf }: typeof import('../../src/admission/controller/create.ts') = await import(
  new URL('../../dist/admission/controller/create.js', import.meta.url).href
);

export const sampler = (): { cpu: number; heap: number } => ({ cpu: 0.1, heap: 0.1 });

/** A queue with a fixed backlog that never polls, so that only admission is timed. */
export const stillFeeder = (backlog: number): Feeder => ({
  fetches: true,
  waiting: () => backlog,
  wake() {},
  close: async () => ({ running: 0, waiting: 0 }),
});
