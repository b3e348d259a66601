import { describe, expect, it } from 'vitest';
import { gaps, never, poolOf, setUp, steerable } from './support.ts';

const capacity = (slots) => ({ minCapacity: slots, maxCapacity: slots });
const wide = (limit) => ({ mode: 'enforce', concurrency: limit, law: steerable(limit).law });

describe('capacity', () => {
  it.each([
    [600, 100],
    [100, 600],
  ])('is divided in proportion to backlogs of %i and %i', async (...depths) => {
    const { clock, queue, start } = setUp(capacity(70));
    const sources = depths.map((depth) => queue({ backlog: async () => depth }, 2).add(20_000));
    for (const source of sources) start(source, { ...wide(70), handler: ({ id }) => clock.sleep(200 + (id % 50)) });
    await clock.advance(20_000);
    const [less, more] = sources.map(({ reports }) => reports.length).sort((a, b) => a - b);
    expect(more / less).toSatisfy((ratio) => ratio > 5 && ratio < 7);
    expect(more + less).toBeGreaterThan(0.95 * 70 * (20_000 / 227));
  });

  it('reaches every queue when there are more queues than slots, whatever their depths say', async () => {
    const { clock, queue, start } = setUp(capacity(4));
    const backlogs = [async () => 1e6, async () => 0, () => Promise.reject(new Error('no')), never, undefined];
    const sources = Array.from({ length: 30 }, (_, index) => queue({ backlog: backlogs[index % 5] }, 2).add(1000));
    for (const source of sources) start(source, wide(4));
    await clock.advance(20_000);
    expect(Math.min(...sources.map(({ reports }) => reports.length))).toBeGreaterThan(15);
  });

  it('is not hoarded by a deep queue that delivers nothing', async () => {
    const { clock, queue, start } = setUp(capacity(40));
    const stuck = queue({ backlog: async () => 1e6 + clock.now() }, 5);
    const busy = queue({ backlog: async () => 50 }).add(10_000);
    start(stuck, wide(40));
    start(busy, wide(40));
    await clock.advance(20_000);
    expect(busy.reports.length).toBeGreaterThan(0.9 * 40 * 200);
    expect(stuck.polls.length).toBeLessThan(40);
  });

  it.each([undefined, async () => 0])('tells the law that work waits while polls are full (%#)', async (backlog) => {
    const { clock, queue, start } = setUp();
    const knob = steerable(8);
    const source = queue({ backlog }, 5).add(400);
    const worker = start(source, { mode: 'enforce', concurrency: 8, law: knob.law });
    await clock.advance(4000);
    expect(new Set(knob.samples.map(({ heldBy }) => heldBy))).toEqual(new Set(['limit']));
    await clock.advance(4000);
    expect(worker.snapshot()).toMatchObject({ waiting: 0, boundBy: 'demand' });
  });

  it('lets the default law open up for a backlog of slow jobs', async () => {
    const { clock, queue, start } = setUp();
    const source = queue({}, 5).add(20_000);
    start(source, { mode: 'enforce', handler: ({ id }) => clock.sleep(450 + ((id * 37) % 100)) });
    await clock.advance(15_000);
    expect(source.mostOut).toBeGreaterThan(200);
  });

  it('keeps a declared rate with slow polls', async () => {
    const { clock, queue, start } = setUp();
    const source = queue({}, 30).add(2000);
    start(source, { rate: 50 });
    await clock.advance(10_000);
    expect(source.reports.length).toSatisfy((count) => count > 470 && count <= 500);
  });
});

describe('pauses', () => {
  it('for memory stop all fetching but not heartbeats, and end', async () => {
    const { clock, queue, start, reading } = setUp();
    let beats = 0;
    const source = queue({ heartbeat: async () => beats++ }).add(10_000);
    start(source, wide(8));
    await clock.advance(1000);
    reading.heap = 0.97;
    await clock.advance(50);
    const polls = source.polls.length;
    await clock.advance(5500);
    expect([source.polls.length, source.out, beats]).toEqual([polls, 0, 1]);
    reading.heap = 0.1;
    await clock.advance(1000);
    expect(source.out).toBeGreaterThan(0);
  });

  it('by the user claim nothing and send heartbeats', async () => {
    const { clock, queue, start } = setUp();
    const beats = [];
    const source = queue({ heartbeat: async () => beats.push(clock.now()), backlog: async () => 99 }).add(99);
    const worker = start(source, { paused: true, concurrency: 4 });
    await clock.advance(11_000);
    expect([source.polls, beats]).toEqual([[], [0, 5000, 10_000]]);
    worker.resume();
    await clock.advance(50);
    worker.pause();
    await clock.advance(1000);
    expect(source.reports).toHaveLength(4);
    expect(worker.snapshot()).toMatchObject({ waiting: 0, reserved: 0 });
  });
});

describe('workers with one name', () => {
  it('share a lane fairly, which stays open until the last one closes', async () => {
    const { clock, controller, queue, start, finish, codes } = setUp();
    const sources = [queue().add(1000), queue().add(1000), queue()];
    const workers = sources.map((source, index) => start(source, { name: 'mail', concurrency: 4 + index }));
    await clock.advance(5050);
    expect(controller.snapshot().lanes).toMatchObject([{ name: 'mail', limit: 4, inFlight: 4 }]);
    for (const { reports } of sources.slice(0, 2)) expect(reports.length).toBeGreaterThan(70);
    expect(codes()).toEqual(['FLYBALL_OPTION_IGNORED']);
    await finish(workers[0].close());
    expect(sources[1].out).toBe(4);
    await finish(Promise.all(workers.map((worker) => worker.close())));
    expect(controller.snapshot().lanes).toEqual([]);
  });
});

describe('idle queues', () => {
  function idleFleet(size, options, controllerOptions) {
    const world = setUp(controllerOptions);
    const batches = [];
    const server = {
      async backlogs(names) {
        batches.push(names.length);
        return Object.fromEntries(names.map((name) => [name, sources[Number(name)].jobs.length]));
      },
    };
    const sources = Array.from({ length: size }, (_, index) => {
      const source = world.queue({ server, queue: String(index), beats: [] }, 5);
      return Object.assign(source, { heartbeat: async () => source.beats.push({ at: world.clock.now() }) });
    });
    for (const source of sources) world.start(source, options);
    return { ...world, sources, batches };
  }

  it.each(['fixed', 'enforce'])('cost a tenth of polling each every 200 ms, and keep contact (%s)', async (mode) => {
    const { clock, sources, batches } = idleFleet(305, { mode });
    await clock.advance(20_000);
    for (let second = 0; second < 30; second++) {
      await clock.advance(1000);
      expect(sources.filter(({ longPolls }) => longPolls > 0).length).toSatisfy((count) => count > 0 && count <= 16);
    }
    const contacts = sources.map(({ polls, beats }) => [...polls, ...beats].map(({ at }) => at).sort((a, b) => a - b));
    expect(contacts.flat().filter((at) => at > 20_000).length / 30 + 1).toBeLessThan(80);
    expect(Math.max(...contacts.flatMap(gaps))).toBeLessThan(5100);
    expect(batches).toEqual(Array(51).fill(305));
    expect(new Set(sources.flatMap(({ polls }) => polls.map(({ count }) => count)))).toEqual(new Set([1]));
  });

  it('are polled as soon as their depth rises, and then take over a long poll', async () => {
    const { clock, sources } = idleFleet(100, { mode: 'enforce' });
    await clock.advance(20_500);
    const source = sources.at(-1).add(3);
    await clock.advance(520);
    expect(source.out).toBe(3);
    await clock.advance(10_000);
    expect(source.longPolls).toBe(1);
  });

  it.each([3, 20])('hold little of a pool of %i, and each still gets its look', async (size) => {
    const pool = poolOf(size);
    const { clock, controller, sources } = idleFleet(60, { pool, mode: 'enforce', concurrency: 2 });
    for (let step = 0; step < 400; step++) {
      await clock.advance(step < 100 ? 3 : 31);
      const held = controller.snapshot().lanes.reduce((sum, { reserved }) => sum + reserved, 0);
      expect(held).toBeLessThanOrEqual(Math.max(1, 0.375 * size));
    }
    expect(Math.min(...sources.map(({ polls }) => polls.length))).toBeGreaterThan(2);
  });
});
