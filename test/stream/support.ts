import { Engine } from '../../src/feeders/stream/engine.ts';
import { resolveStreamSettings } from '../../src/feeders/stream/options.ts';
import { settle } from '../support/virtual-clock.ts';
import { createWorld } from '../support/world.ts';

export const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);
export const idOf = (partition) => ({ topic: 't', partition });

export function recordAt(offset, key = offset, partition = 0, value = null) {
  return {
    ...idOf(partition),
    offset,
    key: key === null ? null : Buffer.from(String(key)),
    value,
    timestamp: 0,
    headers: {},
  };
}

export function openEngine(options, client) {
  const idle = { start() {}, setPaused() {}, commit: async () => {}, close: async () => {} };
  return new Engine('test', options, resolveStreamSettings('test', options), () => ({ ...idle, ...client }));
}

/** An engine that owns partition 0, whose client and (by default) handler the test plays by hand. */
export function createRig(options = {}, client = {}) {
  const world = createWorld();
  const [calls, commits, paused] = [[], [], new Set()];
  const byHand = (input, task) =>
    new Promise((resolve, reject) => {
      const offsets = [input].flat().map(({ offset }) => offset);
      calls.push({ offsets, task, resolve, reject, open: true });
    });
  const handler = options.batchSize ? { batchHandler: byHand } : { handler: byHand };
  const engine = openEngine(
    { controller: world.controller, ...handler, ...options },
    {
      commit: async (list) => void commits.push(...list),
      setPaused: ({ partition }, pause) => paused[pause ? 'add' : 'delete'](partition),
      ...client,
    },
  );
  async function end(offset, how, value) {
    const call = calls.find(({ offsets, open }) => open && offsets.includes(offset));
    call.open = false;
    call[how](value);
    await settle();
  }
  const rig = {
    ...world,
    engine,
    calls,
    commits,
    paused,
    codes: () => world.warnings.map(({ code }) => code),
    snapshot: () => engine.lane.snapshot(),
    running: () => calls.filter(({ open }) => open).flatMap(({ offsets }) => offsets),
    assign: (partition, commit) => engine.assign([{ ...idOf(partition), offset: -1, metadata: '', ...commit }]),
    deliver: (records, end) => engine.deliver(records[0] ?? idOf(0), records, end),
    finish: (offset, value) => end(offset, 'resolve', value),
    fail: (offset, error = new Error('bad')) => end(offset, 'reject', error),
    /** The latest commit, once the next is due. */
    committed: () => world.clock.advance(1000).then(() => commits.at(-1)),
    /** An endless log, fetched in pieces after a delay whenever the partition is not paused. */
    stream(keyOf, { partition = 0, size = 100, everyMs = 5, value } = {}) {
      let offset = 0;
      const fetch = () => {
        if (!paused.has(partition))
          rig.deliver(range(size, (offset += size) - size).map((n) => recordAt(n, keyOf(n), partition, value)));
        world.clock.after(everyMs, fetch);
      };
      fetch();
    },
  };
  rig.assign(0);
  return rig;
}

/** Records from offset 0 on, one for each key. */
export const keyed = (keys) => Array.from(keys, (key, offset) => recordAt(offset, key));
