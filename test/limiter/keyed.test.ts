import { AsyncLocalStorage } from 'node:async_hooks';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createKeyedLimiter } from '../../src/index.ts';
import { createWorld, dialledLaw, httpError, never, stillLaw } from '../support/world.ts';

function setUp(options = {}, controllerOptions = {}) {
  const world = createWorld(controllerOptions);
  const keyed = createKeyedLimiter({ controller: world.controller, name: 'hosts', ...options });
  const codeOf = (key, handler, runOptions) =>
    keyed.run(key, handler, runOptions).catch((error) => error.code ?? error);
  /** Uses enough other keys that the earlier ones are no longer recent. */
  const crowdOut = () => Promise.all(Array.from({ length: 200 }, (_, index) => keyed.run(`other-${index}`, () => {})));
  return { ...world, keyed, codeOf, crowdOut };
}

const refuse = () => Promise.reject(httpError(503));
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('keys', () => {
  test('each has its own limit, and together they keep to maxTotal', async () => {
    const { keyed } = setUp({ concurrency: 3, maxTotal: 7 });
    for (const key of 'abc') times(5, () => void keyed.run(key, never));
    expect(['a', 'b', 'c'].map((key) => keyed.keySnapshot(key).inFlight)).toEqual([3, 3, 1]);
    expect(keyed.snapshot()).toMatchObject({ limit: 7, inFlight: 7, reserved: 0, waiting: 8, boundBy: 'ceiling' });
    expect(keyed.snapshot().reason).toContain('maxTotal');
    expect(keyed.keySnapshot('c').boundBy).toBe('share');
  });

  test('each learns its own limit', async () => {
    const { keyed, clock } = setUp({ mode: 'enforce', retry: { attempts: 50 } });
    const capacities = { small: 4, large: 60 };
    const done = { small: 0, large: 0 };
    for (const key of ['small', 'large']) {
      let busy = 0;
      const call = async () => {
        if (busy >= capacities[key]) return refuse();
        busy++;
        await clock.sleep(100);
        busy--;
        done[key]++;
      };
      times(400 * capacities[key], () => void keyed.run(key, call).catch(() => {}));
    }
    await clock.advance(30_000);
    expect(keyed.keySnapshot('small').limit).toBeLessThan(10);
    expect(done.large).toBeGreaterThan(0.7 * 300 * 60);
    expect(done.small).toBeGreaterThan(0.5 * 300 * 4);
  });

  test.each([1, 2, 50])('a slow key does not collect the slots of a quick one with a limit of %i', async (limit) => {
    const { keyed, clock } = setUp({ concurrency: 50, maxTotal: 10 });
    let quick = 0;
    const loop = async () => {
      for (;;) await keyed.run('quick', () => clock.sleep(10).then(() => quick++));
    };
    times(limit, () => void loop());
    times(1000, () => void keyed.run('slow', () => clock.sleep(5)));
    times(1000, () => void keyed.run('slower', () => clock.sleep(1000)));
    await clock.advance(10_000);
    expect(quick).toBeGreaterThan(limit < 50 ? 10 * limit : 4000);
    expect(keyed.keySnapshot('slower').inFlight).toBeLessThanOrEqual(limit < 50 ? 10 : 5);
  });

  test.each(['fixed', 'enforce'])('200 keys that hang with no timeout leave room for another when %s', async (mode) => {
    const { keyed, clock } = setUp({ mode, law: mode === 'fixed' ? undefined : stillLaw });
    times(200, (key) => times(20, () => void keyed.run(key, never)));
    await clock.advance(5000);
    let done = 0;
    times(161, () => void keyed.run('well', () => clock.sleep(100)).then(() => done++));
    await clock.advance(1150);
    expect(done).toBe(161);
  });

  test.each([
    [300, {}],
    [300, { timeoutMs: 60_000 }],
    [600, { maxTotal: 2000 }],
    [100, { maxTotal: 500 }],
  ])('%i keys that hang leave room for another with %o', async (hung, options) => {
    const { keyed, clock, codeOf } = setUp(options);
    times(hung, (key) => times(20, () => void codeOf(key, never)));
    let done = 0;
    times(161, () => void keyed.run('well', () => clock.sleep(100)).then(() => done++));
    await clock.advance(1150);
    expect(done).toBe(161);
  });

  test('keys that answer single calls and then hang leave room for another', async () => {
    const { keyed } = setUp();
    for (let key = 0; key < 100; key++) await keyed.run(key, () => {});
    times(100, (key) => times(20, () => void keyed.run(key, never)));
    expect(keyed.keySnapshot(99)).toMatchObject({ inFlight: 2, boundBy: 'share' });
    expect(keyed.snapshot().inFlight).toBeLessThan(700);
    expect(keyed.snapshot()).toMatchObject({ boundBy: 'ceiling', reason: expect.stringContaining('keys that answer') });
  });

  test.each([
    [8, 16],
    [400, 2],
  ])('%i keys that have answered bursts of %i use all of maxTotal for the next', async (keys, concurrency) => {
    const { keyed, clock } = setUp({ concurrency, maxTotal: keys * concurrency });
    const burst = () => times(keys, (key) => times(concurrency, () => void keyed.run(key, () => clock.sleep(1000))));
    burst();
    await clock.advance(5000);
    burst();
    expect(keyed.snapshot()).toMatchObject({ inFlight: keys * concurrency, waiting: 0 });
  });

  test('a timeout is no answer', async () => {
    const { keyed, clock, codeOf } = setUp({ maxTotal: 200 });
    times(7, (key) => times(16, () => void keyed.run(key, never)));
    times(50, () => void codeOf('late', () => clock.sleep(1000).then(() => Promise.reject(httpError(504)))));
    await clock.advance(5500);
    expect(keyed.keySnapshot('late').inFlight).toBe(1);
  });

  test('a key whose first call hangs goes on once slots are no longer scarce', async () => {
    const { keyed, clock } = setUp({ maxTotal: 200 });
    times(7, (key) => times(16, () => void keyed.run(key, () => clock.sleep(100))));
    void keyed.run('well', never);
    const second = keyed.run('well', () => clock.now());
    await clock.advance(200);
    expect(await Promise.race([second, Promise.resolve('stuck')])).toBe(100);
  });

  test('more keys than slots take turns', async () => {
    const { keyed, clock } = setUp({ maxTotal: 1 });
    const order = [];
    for (const key of 'abc') times(3, () => void keyed.run(key, () => clock.sleep(1).then(() => order.push(key))));
    await clock.advance(100);
    expect(order.slice(3).join('')).toMatch(/^(?!.*(.)\1)/);
    expect(new Set(order.slice(0, 4)).size).toBe(3);
  });

  test('a Retry-After holds back only its own key', async () => {
    const { keyed, clock, codeOf } = setUp({ mode: 'enforce' });
    await codeOf('a', () => Promise.reject(httpError(429, { 'retry-after': '5' })));
    const started = {};
    for (const key of 'ab') void keyed.run(key, () => (started[key] = clock.now()));
    await clock.advance(20_000);
    expect(started.b).toBe(0);
    expect(started.a).toBeGreaterThanOrEqual(5000);
  });

  test('a dead key is given up on after 30 s, and comes back although other keys fill maxTotal', async () => {
    const { keyed, clock, codeOf, warnings } = setUp({ concurrency: 2, maxTotal: 4, retry: { attempts: Infinity } });
    for (const key of 'abc') times(2000, () => void keyed.run(key, () => clock.sleep(100)));
    const dead = Promise.all(times(50, () => codeOf('dead', refuse)));
    await clock.advance(31_000);
    expect(new Set(await dead)).toEqual(new Set(['FLYBALL_OUTAGE']));
    expect(keyed.snapshot().shed.outage).toBeGreaterThan(45);
    expect(keyed.snapshot().keys.troubled[0]).toMatchObject({ key: 'dead', boundBy: 'outage' });
    expect(warnings.every(({ lane }) => lane === 'hosts')).toBe(true);

    const [trial, other] = [codeOf('dead', () => 'back'), codeOf('dead', () => 'back')];
    await clock.advance(200);
    expect([await trial, await other]).toEqual(['back', 'FLYBALL_OUTAGE']);
    expect(keyed.keySnapshot('dead').outageMs).toBeUndefined();
  });

  describe.each(['fixed', 'enforce'])('a key that refuses with Retry-After when %s', (mode) => {
    /** `waitAt` gives the seconds that the host asks for at a time, or nothing once it serves. */
    async function crawl(status, waitAt, seconds) {
      const { keyed, clock, codeOf } = setUp({ mode, retry: { attempts: Infinity } });
      const page = () => {
        const wait = waitAt(clock.time / 1000);
        return wait > 0 ? { status, headers: { 'retry-after': String(Math.ceil(wait)) } } : 'page';
      };
      const ends = new Set();
      times(100, () => void codeOf('host', page).then((end) => ends.add(end.status ? 'refused' : end)));
      await clock.advance(1000 * seconds);
      return { busy: keyed.snapshot().keys.busy, ends: [...ends].filter((end) => end !== 'refused') };
    }

    test.each([
      [429, 1, 120],
      [503, 1, 120],
      [503, 30, 150],
      [429, 120, 500],
      [503, 3600, 15_000],
    ])('is given up on if it answers %i and asks for %i s for ever', async (status, wait, seconds) => {
      expect(await crawl(status, () => wait, seconds)).toEqual({ busy: 0, ends: ['FLYBALL_OUTAGE'] });
    });

    test.each([
      ['a quota for an hour', (time) => 3600 - time, 3800],
      ['a wait of six hours, tried every hour', (time) => 21_600 - time, 21_800],
      ['a quota for a minute that asks for a second at a time', (time) => time < 60 && 1, 200],
      ['two windows that others use up', (time) => time < 180 && 60 - (time % 60), 400],
      ['one quota behind another', (time) => (time < 1 ? 1 : time < 60 ? 60 - time : 3600 - time), 3800],
    ])('is waited for through %s', async (_name, waitAt, seconds) => {
      expect(await crawl(429, waitAt, seconds)).toEqual({ busy: 0, ends: ['page'] });
    });

    const afterServing = (waitAt) => {
      let calls = 0;
      return (time) => ++calls > 20 && waitAt(time);
    };

    test.each([
      [120, 10],
      [300, 60],
      [900, 60],
    ])('is waited for if it has served, and its quota for %i s always asks for %i s', async (span, wait) => {
      const waitAt = afterServing((time) => time < span && wait);
      expect(await crawl(429, waitAt, span + 300)).toEqual({ busy: 0, ends: ['page'] });
    });

    test.each([
      [429, 1100],
      [503, 200],
    ])('is given up on if it has served, and then answers %i for %i s', async (status, seconds) => {
      const waitAt = afterServing(() => 60);
      expect(await crawl(status, waitAt, seconds)).toEqual({ busy: 0, ends: ['page', 'FLYBALL_OUTAGE'] });
    });
  });

  test('a key whose quota has too few points left for a call waits for the reset', async () => {
    const { keyed, clock, codeOf } = setUp({ mode: 'enforce', retry: true });
    const used = [0, 0, 0, 0];
    const page = () => {
      const minute = Math.floor(clock.time / 60_000);
      const fits = used[minute] + 7 <= 200;
      if (fits) used[minute] += 7;
      const reset = String(Math.ceil(60 * (minute + 1) - clock.time / 1000));
      const headers = {
        'ratelimit-limit': '200',
        'ratelimit-remaining': `${200 - used[minute]}`,
        'ratelimit-reset': reset,
      };
      return clock.sleep(100).then(() => ({ status: fits ? 200 : 429, headers }));
    };
    const pages = Promise.all(times(80, () => codeOf('api', page)));
    await clock.advance(200_000);
    await keyed.idle();
    expect((await pages).filter(({ status }) => status === 200)).toHaveLength(80);
  });

  test("a call runs in its caller's context", async () => {
    const { keyed, clock } = setUp({ maxTotal: 1 });
    const store = new AsyncLocalStorage();
    const seen = ['a', 'b', 'c'].map((key) =>
      store.run(key, keyed.run, key, () => clock.sleep(1).then(() => store.getStore())),
    );
    await clock.advance(10);
    expect(await Promise.all(seen)).toEqual(['a', 'b', 'c']);
  });

  test('bad input is named', async () => {
    const { keyed, controller } = setUp();
    await expect(keyed.run(undefined, () => {})).rejects.toThrow(
      /the key must be a string or a number, but is undefined/,
    );
    await expect(keyed.run(new URL('http://a'), () => {})).rejects.toThrow(/the key must be/);
    expect(() => keyed.map([], () => {})).toThrow(/map takes an object of options/);
    expect(() => keyed.map([], () => {}, {})).toThrow(/key must be a function/);
    expect(() => createKeyedLimiter({ controller, maxTotal: 0 })).toThrow(/maxTotal/);
    expect(() => createKeyedLimiter({ controller, concurrency: 9, maxConcurrency: 2 })).toThrow(/is above/);
    expect(() => createKeyedLimiter({ controller, mode: 'enforce', law: () => 1 })).toThrow(/law/);
    expect(controller.snapshot().lanes).toHaveLength(1);
  });
});

describe('idle keys', () => {
  test('are forgotten beyond maxKeys, longest idle first, and busy ones never', async () => {
    const { keyed, clock } = setUp({ maxKeys: 3 });
    for (const key of 'abcde') void keyed.run(key, () => clock.sleep(10));
    void keyed.run('busy', never);
    expect(keyed.snapshot().keys).toMatchObject({ known: 6, busy: 6 });
    await clock.advance(10);
    expect(['a', 'b', 'c', 'd', 'e', 'busy'].filter(keyed.keySnapshot)).toEqual(['d', 'e', 'busy']);
  });

  test('keep no timer', async () => {
    const { keyed, clock, codeOf } = setUp({ rate: 1, retry: { attempts: 3 }, maxWaitMs: 60_000, timeoutMs: 5000 });
    const stop = new AbortController();
    times(300, (key) => times(50, () => void codeOf(key, refuse, { signal: stop.signal })));
    await clock.advance(20_000);
    stop.abort();
    await keyed.idle();
    expect(clock.pending).toBe(0);
    expect(keyed.snapshot().keys).toMatchObject({ known: 300, busy: 0 });
  });

  test('start again from the limit that they had settled on', async () => {
    const dial = { limit: 5 };
    const { keyed, crowdOut } = setUp({ mode: 'enforce', law: dialledLaw(dial) });
    await keyed.run('a', () => {});
    dial.limit = 9;
    await crowdOut();
    times(20, () => void keyed.run('a', never));
    expect(keyed.keySnapshot('a').inFlight).toBe(5);
  });

  test('keep their law', async () => {
    const law = () => {
      let calls = 0;
      return { record: () => ({ limit: ++calls, reason: 'counted' }) };
    };
    const { keyed, crowdOut } = setUp({ mode: 'enforce', law });
    for (let round = 0; round < 3; round++) await keyed.run('a', () => {});
    await crowdOut();
    await keyed.run('a', () => {});
    expect(keyed.keySnapshot('a').limit).toBe(4);
  });

  const spent = { 'x-ratelimit-limit': '9', 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '10' };
  test.each([
    ['rate', { rate: 0.1 }, () => {}],
    ['declared quota', { quotas: [{ limit: 1, perMs: 10_000 }] }, () => {}],
    ['Retry-After', { mode: 'enforce', law: stillLaw }, () => ({ status: 429, headers: { 'retry-after': '10' } })],
    ['reported quota', { mode: 'enforce', law: stillLaw }, () => ({ status: 200, headers: spent })],
  ])('still keep to their %s', async (_name, options, first) => {
    const { keyed, clock, crowdOut } = setUp(options);
    await keyed.run('a', first);
    await crowdOut();
    const startedAt = keyed.run('a', () => clock.now());
    await clock.advance(20_000);
    expect(await startedAt).toBeGreaterThanOrEqual(10_000);
    expect(await startedAt).toBeLessThan(12_000);
  });

  test('stay in their outage, though every call finds them saved', async () => {
    const { keyed, clock, codeOf, crowdOut } = setUp({ giveUpAfterMs: 3000 });
    for (let second = 0; second < 5; second++) {
      await clock.advance(1000);
      await codeOf('dead', refuse);
      await crowdOut();
    }
    await expect(keyed.run('dead', refuse)).rejects.toMatchObject({ code: 'FLYBALL_OUTAGE', cause: 'status 503' });
  });
});

describe('the whole limiter', () => {
  test('is one lane to the controller, with its ten most troubled keys', async () => {
    const { keyed, controller, clock, decisions } = setUp({
      mode: 'enforce',
      concurrency: 1,
      maxTotal: 99,
      law: stillLaw,
    });
    const lanes = new Set();
    controller.on('task', ({ lane }) => lanes.add(lane));
    times(30, (key) => times(key + 2, () => void keyed.run(key, () => clock.sleep(2000))));
    await clock.advance(2500);
    const [lane, ...others] = controller.snapshot().lanes;
    expect([others, [...lanes]]).toEqual([[], ['hosts']]);
    expect(lane).toMatchObject({ inFlight: 30, outcomes: { success: 30 }, boundBy: 'downstream', serviceMs: 2000 });
    expect(lane.keys.troubled.map(({ key }) => key)).toEqual(times(10, (index) => String(29 - index)));
    expect(decisions.every((decision) => decision.lane === 'hosts')).toBe(true);
  });

  test('lists a key that hangs before one that is only busy', async () => {
    const { keyed, clock } = setUp({ concurrency: 1 });
    times(100, () => void keyed.run('busy', () => clock.sleep(1000)));
    void keyed.run('hung', never);
    await clock.advance(61_000);
    expect(keyed.snapshot().keys.troubled).toMatchObject([
      { key: 'hung', stalledMs: 61_000 },
      { key: 'busy', stalledMs: undefined },
    ]);
  });

  test("pulses a key's law while its calls hang", async () => {
    const law = () => ({ record() {}, pulse: ({ oldestMs }) => ({ limit: oldestMs > 2000 ? 3 : 1, reason: 'hung' }) });
    const { keyed, clock } = setUp({ mode: 'enforce', concurrency: 1, law });
    times(5, () => void keyed.run('a', never));
    await clock.advance(5000);
    expect(keyed.snapshot().inFlight).toBe(3);
  });

  test('a memory pause holds all its keys to one slot', async () => {
    const { keyed, clock, reading } = setUp({ mode: 'enforce' });
    void keyed.run('first', () => clock.sleep(100));
    reading.heap = 0.99;
    await clock.advance(500);
    times(50, (key) => void keyed.run(key, never));
    expect(keyed.snapshot()).toMatchObject({ inFlight: 1, boundBy: 'memory' });
  });

  test('passes a maxCapacity to end a stall, as an inner limiter', async () => {
    const { keyed, limiter, clock } = setUp({ mode: 'enforce' }, { maxCapacity: 2 });
    const outer = limiter({ mode: 'enforce' });
    const all = Promise.all(times(6, (key) => outer.run(() => clock.sleep(1).then(() => keyed.run(key, () => key)))));
    await clock.advance(100);
    expect(await all).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('configureLane sets the options of each key', () => {
    const { keyed } = setUp({ maxTotal: 9 }, { configureLane: (_name, options) => ({ ...options, concurrency: 2 }) });
    times(5, () => void keyed.run('a', never));
    expect(keyed.snapshot()).toMatchObject({ limit: 9, inFlight: 2 });
  });

  test.each(['fixed', 'enforce'])('pauses, resumes and updates when %s', async (mode) => {
    const { keyed, crowdOut } = setUp({ mode, concurrency: 1, maxTotal: 3 });
    await keyed.run('saved', () => {});
    await crowdOut();
    keyed.pause();
    for (const key of 'ab') times(9, () => void keyed.run(key, never));
    expect(keyed.snapshot()).toMatchObject({ inFlight: 0, boundBy: 'paused' });
    keyed.resume();
    expect(keyed.snapshot().inFlight).toBe(2);
    expect(() => keyed.update({ maxTotal: 50, concurrency: 0 })).toThrow(/concurrency/);
    keyed.update({ concurrency: 4 });
    expect(keyed.snapshot().inFlight).toBe(3);
    keyed.update({ maxTotal: 20 });
    expect([keyed.snapshot().inFlight, keyed.keySnapshot('saved').limit]).toEqual([8, 4]);
  });

  test('a close drains, refuses new calls, and reports what a timeout left', async () => {
    const { keyed, clock, codeOf, controller } = setUp({ concurrency: 1 });
    const calls = [
      codeOf('a', () => clock.sleep(10)),
      codeOf('a', () => 'ran'),
      codeOf('b', never),
      codeOf('b', never),
    ];
    keyed.pause();
    const closed = controller.close({ timeoutMs: 100 });
    await clock.advance(0);
    expect(await codeOf('c', () => {})).toBe('FLYBALL_CLOSED');
    await clock.advance(100);
    expect([await calls[1], await calls[3], await closed]).toEqual([
      'ran',
      'FLYBALL_CLOSED',
      { running: 1, waiting: 1 },
    ]);
    expect(controller.snapshot().lanes).toEqual([]);
  });
});

describe('map', () => {
  const sorted = (hosts, pages) => hosts.flatMap((host) => times(pages, (page) => ({ host, page })));
  const key = ({ host }) => host;

  function collect(results) {
    const all = [];
    const ended = (async () => {
      for await (const result of results) all.push(result);
    })().catch((error) => error);
    return { all, ended };
  }

  test('reads past dead and slow keys at the head of sorted input', async () => {
    const { keyed, clock } = setUp({ concurrency: 4, retry: true });
    const items = [...sorted(['dead', 'slow'], 15_000), ...sorted(times(38, String), 40)];
    const fetchPage = ({ host }) => (host === 'dead' ? refuse() : clock.sleep(host === 'slow' ? 60_000 : 100));
    const { all } = collect(keyed.map(items, fetchPage, { key, settle: true }));
    await clock.advance(1100);
    expect(all.filter(({ ok }) => ok)).toHaveLength(38 * 40);
    await clock.advance(31_000);
    expect(all.filter(({ ok }) => !ok)).toHaveLength(15_000);
  });

  test('reads on past hosts that hang when the process allows more tasks', async () => {
    const { keyed, clock } = setUp({ mode: 'enforce' });
    const fetchPage = ({ host }) => (host < 60 ? never() : clock.sleep(100));
    const { all } = collect(keyed.map(sorted(times(70, Number), 50), fetchPage, { key, settle: true }));
    await clock.advance(5000);
    expect(all).toHaveLength(10 * 50);
  });

  test('without settle it keeps input order, and an error comes after all that precedes it', async () => {
    const { keyed, clock } = setUp({ concurrency: 1 });
    const ran = [];
    const mapper = async ({ host }, _task, index) => {
      ran.push(index);
      await clock.sleep(host === 'a' ? 100 : 1);
      if (index === 12) throw new Error('bad');
      return index;
    };
    const { all, ended } = collect(keyed.map(sorted(['a', 'b'], 10), mapper, { key }));
    await clock.advance(2000);
    expect([all, (await ended).message, Math.max(...ran)]).toEqual([times(12, Number), 'bad', 12]);
  });

  test('an endless input is read only as far as maxBuffered, and a slow reader stops the work', async () => {
    const { keyed, clock } = setUp({ maxTotal: 4 });
    let [taken, ran] = [0, 0];
    function* endless() {
      for (;;) yield taken++;
    }
    const mapper = () => clock.sleep(1).then(() => ran++);
    const results = keyed.map(endless(), mapper, { key: (item) => item % 2, ordered: false, maxBuffered: 500 });
    void results.next();
    await clock.advance(1000);
    expect(taken).toBeLessThanOrEqual(501);
    expect(ran).toBeLessThan(100);
    await results.return();
    expect(keyed.snapshot().keys.busy).toBe(0);
  });

  test('opens few keys at a time, however many the input has', async () => {
    const { keyed, clock } = setUp({ maxTotal: 10 });
    const { all } = collect(keyed.map(times(2000, Number), () => clock.sleep(10), { key: String, settle: true }));
    await clock.advance(5);
    expect(keyed.snapshot().keys.busy).toBeLessThanOrEqual(21);
    await clock.advance(2000);
    expect(all).toHaveLength(2000);
  });

  test('a key function that throws fails only its item, and a close stops the map', async () => {
    const { keyed, clock } = setUp({ concurrency: 1 });
    const urls = ['nonsense', ...times(50, (page) => `http://a/${page}`)];
    const { all, ended } = collect(
      keyed.map(urls, () => clock.sleep(10), { key: (url) => new URL(url).origin, settle: true }),
    );
    await clock.advance(35);
    void keyed.close();
    await clock.advance(100);
    expect(all.slice(0, 2)).toMatchObject([{ ok: false, error: { code: 'ERR_INVALID_URL' } }, { ok: true }]);
    expect(await ended).toMatchObject({ code: 'FLYBALL_CLOSED' });
  });
});

// With the second, slots become scarce before they run out.
test.each([
  [
    { min: 1, max: 4 },
    { min: 1, max: 6 },
  ],
  [
    { min: 2, max: 2 },
    { min: 9, max: 12 },
  ],
])('under any schedule, bounds hold, each call settles once and nothing is left taken: %#', async (each, total) => {
  const options = fc.record({
    mode: fc.constantFrom('fixed', 'observe', 'enforce'),
    concurrency: fc.integer(each),
    maxTotal: fc.integer(total),
    maxKeys: fc.constantFrom(1, 3, 100),
    rate: fc.constantFrom(undefined, 50),
    quotas: fc.constantFrom(undefined, [{ limit: 5, perMs: 300 }]),
    timeoutMs: fc.constantFrom(undefined, 120),
    maxWaitMs: fc.constantFrom(undefined, 0, 150),
    maxWaiting: fc.constantFrom(undefined, 2),
    giveUpAfterMs: fc.constantFrom(undefined, 200),
    retry: fc.constantFrom(false, { attempts: 3 }),
  });
  const calls = fc.record({
    key: fc.nat(5),
    count: fc.integer({ min: 1, max: 6 }),
    ms: fc.nat(200),
    isRefused: fc.boolean(),
    priority: fc.nat(1),
    abortAfter: fc.option(fc.nat(100)),
  });
  const steps = fc.array(fc.oneof(calls, calls, fc.nat(300), fc.constantFrom('pause', 'resume')), {
    maxLength: 30,
    size: 'max',
  });
  const property = fc.asyncProperty(
    options,
    steps,
    fc.constantFrom(undefined, 3),
    async (given, schedule, maxCapacity) => {
      const law = given.mode === 'fixed' ? undefined : stillLaw;
      const { keyed, clock, controller } = setUp(
        { ...given, law },
        { maxCapacity, minCapacity: maxCapacity ?? total.max },
      );
      const running = times(6, () => 0);
      const faults = [];
      let unsettled = 0;
      for (const step of schedule) {
        if (typeof step === 'number') await clock.advance(step);
        else if (typeof step === 'string') keyed[step]();
        else {
          const { key, count, ms, isRefused, priority, abortAfter } = step;
          const stop = new AbortController();
          if (abortAfter !== null) clock.after(abortAfter, () => stop.abort());
          times(count, () => {
            let [attempts, isRunning] = [0, false];
            const handler = async () => {
              if (++attempts > (given.retry ? 3 : 1)) faults.push('ran again');
              if (++running[key] > given.concurrency) faults.push('over its limit');
              if (running.reduce((a, b) => a + b) > given.maxTotal) faults.push('over maxTotal');
              if (isRunning) faults.push('ran beside itself');
              isRunning = true;
              await clock.sleep(ms);
              isRunning = false;
              running[key]--;
              if (isRefused) throw httpError(503);
            };
            unsettled++;
            const done = () => unsettled--;
            keyed.run(key, handler, { priority, signal: stop.signal }).then(done, done);
          });
        }
      }
      keyed.resume();
      await clock.advance(120_000);
      expect([faults, unsettled, clock.keepingAlive]).toEqual([[], 0, 0]);
      expect(controller.snapshot()).toMatchObject({
        used: 0,
        anomalies: 0,
        lanes: [{ waiting: 0, keys: { busy: 0 } }],
      });
      if (!given.quotas && !given.rate) expect(keyed.snapshot().keys.known).toBeLessThanOrEqual(given.maxKeys);
      const fresh = given.mode === 'enforce' ? Math.min(given.maxTotal, maxCapacity ?? Infinity) : given.maxTotal;
      times(given.maxTotal, (key) => void keyed.run(`fresh-${key}`, never).catch(() => {}));
      expect(keyed.snapshot().inFlight).toBe(fresh);
      // Keys that were kept for a quota or a pace go when the next comes.
      expect(keyed.snapshot().keys.known).toBeLessThanOrEqual(Math.max(given.maxKeys, given.maxTotal));
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 150 });
});
