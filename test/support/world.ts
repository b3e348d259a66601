import { createController, createLimiter } from '../../src/index.ts';
import { VirtualClock } from './virtual-clock.ts';

/** A controller on a virtual clock, with a sampler whose reading the test sets. */
export function createWorld(options = {}) {
  const clock = new VirtualClock();
  const reading = { cpu: 0.1, heap: 0.1 };
  const controller = createController({ clock, sampler: () => ({ ...reading }), ...options });
  const [decisions, warnings] = [[], []];
  controller.on('decision', (decision) => decisions.push(decision));
  controller.on('warning', (warning) => warnings.push(warning));
  const limiter = (laneOptions = {}) => createLimiter({ controller, ...laneOptions });
  return { clock, reading, controller, decisions, warnings, limiter };
}

/** A law that never moves, so that a test sees the other bounds alone. */
export const stillLaw = () => ({ record: () => undefined });

/** A law that advises whatever the test last put in `dial`. */
export const dialledLaw = (dial) => () => ({ record: () => ({ reason: 'dialled', ...dial }) });

/** Keeps `backlog` calls submitted until stopped, and counts what finishes. */
export function feed(limiter, backlog, task) {
  const flow = { done: 0, stopped: false };
  const loop = async () => {
    while (!flow.stopped) {
      await limiter.run(task).catch(() => {});
      flow.done++;
    }
  };
  for (let count = 0; count < backlog; count++) void loop();
  return flow;
}

export const httpError = (status, headers = {}) => Object.assign(new Error(`status ${status}`), { status, headers });

export const never = () => new Promise(() => {});
