import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { settle } from '../support/virtual-clock.ts';
import { createWorld, httpError, never, stillLaw } from '../support/world.ts';

/** What a call came to and when, filled in as it settles. */
function watch(clock, promise) {
  const seen = {};
  promise.then(
    (value) => Object.assign(seen, { value, at: clock.time }),
    (error) => Object.assign(seen, { error, code: error.code, at: clock.time }),
  );
  return seen;
}

describe('priority and tenant', () => {
  async function orderOf(calls) {
    const { run, pause, resume, idle } = createWorld().limiter({ concurrency: 1 });
    const order = [];
    pause();
    for (const [name, options] of calls) void run(() => order.push(name), options);
    resume();
    await idle();
    return order.join('');
  }

  test('higher priority starts first, and equals in the order that they came', async () => {
    const calls = [
      ['a'],
      ['b', { priority: -1 }],
      ['c', { priority: 2 }],
      ['d', { priority: 0 }],
      ['e', { priority: 2 }],
    ];
    expect(await orderOf(calls)).toBe('ceadb');
  });

  test('tenants of one priority take turns', async () => {
    const calls = 'aaaabbc'.split('').map((tenant) => [tenant, { tenant }]);
    expect(await orderOf([...calls, ['-'], ['!', { tenant: 'a', priority: 1 }]])).toBe('!abc-abaa');
  });

  test.each([{ priority: Number.NaN }, { priority: '1' }, { tenant: {} }, { maxWaitMs: -1 }])(
    '%o is refused',
    async (bad) => {
      await expect(createWorld().limiter().run(never, bad)).rejects.toThrow(Object.keys(bad)[0]);
    },
  );

  test('a full queue sheds its lowest priority, then its greediest tenant, then the newcomer', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 1, maxWaiting: 3 });
    const ranks = [
      {},
      { tenant: 'a' },
      { priority: -1 },
      { tenant: 'a' },
      { tenant: 'a' },
      { tenant: 'b' },
      { tenant: 'b' },
    ];
    const calls = ranks.map((rank) => watch(clock, lane.run(never, rank)));
    await settle();
    expect(calls.flatMap(({ code }, index) => (code === 'FLYBALL_QUEUE_FULL' ? [index] : []))).toEqual([2, 4, 6]);
    expect(calls[2].error.retryAfterMs).toBeGreaterThan(0);
    expect(lane.snapshot()).toMatchObject({ waiting: 3, shed: { queueFull: 3 } });
  });

  test("a map's items are never shed, and keep no better call out", async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 2, maxWaiting: 1, maxWaitMs: 150 });
    const first = lane.map([1, 2, 3, 4], (item) => clock.sleep(100).then(() => item), { priority: -1 });
    const mapped = (async () => {
      for await (const item of first) if (item === 4) return 'all';
    })();
    await settle();
    const calls = [1, 2].map(() =>
      watch(
        clock,
        lane.run(() => clock.sleep(100)),
      ),
    );
    await clock.advance(1000);
    expect(await mapped).toBe('all');
    expect(calls).toMatchObject([{ at: 200 }, { code: 'FLYBALL_QUEUE_FULL' }]);
  });
});

describe('maxWaitMs', () => {
  test("rejects at the limiter's time or the call's own, and leaves no timer", async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 1, maxWaitMs: 100 });
    const waits = [undefined, undefined, 30, 0, Infinity];
    const calls = waits.map((maxWaitMs) =>
      watch(
        clock,
        lane.run(() => clock.sleep(500), { maxWaitMs }),
      ),
    );
    await clock.advance(1000);
    const late = (at) => ({ code: 'FLYBALL_WAIT_TOO_LONG', at, error: { retryAfterMs: expect.any(Number) } });
    expect(calls).toMatchObject([{ at: 500 }, late(100), late(30), late(0), { at: 1000 }]);
    expect([lane.snapshot().shed.waitTooLong, clock.pending]).toEqual([3, 0]);
  });

  test('starts no call that is overdue, even if its timer is late', async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ concurrency: 1, maxWaitMs: 100 });
    void run(() => Promise.resolve().then(() => (clock.time += 200)));
    await expect(run(expect.unreachable)).rejects.toMatchObject({ code: 'FLYBALL_WAIT_TOO_LONG' });
  });

  test('rejects at once behind a rate or a Retry-After, and says when to come back', async () => {
    const { clock, limiter } = createWorld();
    const paced = limiter({ rate: 10, maxWaitMs: 250 });
    const calls = [1, 2, 3, 4].map(() =>
      watch(
        clock,
        paced.run(() => {}),
      ),
    );
    const held = limiter({ mode: 'enforce', law: stillLaw, maxWaitMs: 250 });
    await held.run(() => ({ status: 429, headers: { 'retry-after': '9' } }));
    await expect(held.run(never)).rejects.toMatchObject({ retryAfterMs: 9000 });
    await clock.advance(1000);
    expect(calls).toMatchObject([{ at: 0 }, { at: 100 }, { at: 200 }, { at: 0, error: { retryAfterMs: 300 } }]);
  });

  test('at 0, a retry that finds no slot does not wait either', async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ concurrency: 1, maxWaitMs: 0, retry: true });
    const retried = watch(
      clock,
      run(() => Promise.reject(httpError(503))),
    );
    await clock.advance(1);
    void run(never);
    await clock.advance(200);
    expect(retried.code).toBe('FLYBALL_WAIT_TOO_LONG');
  });

  test('one very slow task does not make it refuse a burst that fits', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 1, maxWaitMs: 500 });
    for (const ms of [...Array(20).fill(10), 20_000])
      await Promise.all([lane.run(() => clock.sleep(ms)), clock.advance(ms)]);
    const burst = Promise.all(Array.from({ length: 40 }, () => lane.run(() => clock.sleep(10))));
    await clock.advance(400);
    expect(await burst).toHaveLength(40);
  });

  test.each([
    ['fixed', 2],
    ['fixed', 10],
    ['enforce', 10],
  ])('in %s mode at %i times capacity, work stays at capacity and high priority is served', async (mode, load) => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ mode, concurrency: 10, maxWaitMs: 200, ...(mode === 'enforce' && { law: stillLaw }) });
    const random = seededRandom(1);
    const calls = [];
    for (let at = 0; at < 10_000; at += 5 / load) {
      const priority = Number(random() < 0.2 / load);
      const task = () => clock.sleep(25 + 50 * random());
      clock.after(at, () => calls.push({ priority, sentAt: at, seen: watch(clock, lane.run(task, { priority })) }));
    }
    await clock.advance(11_000);
    const shed = calls.filter(({ seen }) => seen.error);
    expect(calls.length - shed.length).toBeGreaterThan(0.98 * 2000);
    expect(shed.filter(({ priority }) => priority)).toEqual([]);
    expect(lane.snapshot().shed.waitTooLong).toBe(shed.length);
    if (load === 10)
      expect(shed.filter(({ sentAt, seen }) => seen.at - sentAt < 1).length).toBeGreaterThan(0.8 * shed.length);
  });
});

describe('an outage', () => {
  const refused = () => Promise.reject(Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' }));

  describe.each(['fixed', 'observe', 'enforce'])('in %s mode', (mode) => {
    test('fails waiting and new calls after giveUpAfterMs, until a trial succeeds', async () => {
      const { clock, limiter } = createWorld();
      const lane = limiter({ mode, retry: { attempts: 1000 }, giveUpAfterMs: 10_000 });
      let task = refused;
      const submit = () =>
        watch(
          clock,
          lane.run(() => task()),
        );
      const calls = Array.from({ length: 500 }, submit);
      await clock.advance(9999);
      expect(calls.filter(({ error }) => error)).toEqual([]);
      await clock.advance(1);
      for (const call of calls)
        expect(call).toMatchObject({ code: 'FLYBALL_OUTAGE', error: { cause: { code: 'ECONNREFUSED' } } });
      expect(lane.snapshot()).toMatchObject({ waiting: 0, retrying: 0, shed: { outage: 500 } });

      const poll = async (ms) => {
        const seen = [];
        for (let at = 0; at < ms; at += 250) {
          seen.push(submit());
          await clock.advance(250);
        }
        return seen.map(({ code }) => code);
      };
      const codes = await poll(20_000);
      expect(new Set(codes)).toEqual(new Set(['FLYBALL_OUTAGE', 'ECONNREFUSED']));
      expect(codes.filter((code) => code === 'ECONNREFUSED').length).toBeLessThanOrEqual(20);
      task = () => 'well';
      expect((await poll(60_000)).slice(-20)).toEqual(Array(20).fill(undefined));
    });

    test('is warned of once, after 30 s, and retried calls report their errors early', async () => {
      const { clock, limiter, warnings } = createWorld();
      const lane = limiter({ mode, retry: true, rate: 5 });
      const calls = Array.from({ length: 500 }, () => watch(clock, lane.run(refused)));
      await clock.advance(29_000);
      expect(warnings).toEqual([]);
      await clock.advance(31_000);
      expect(calls[0].code).toBe('ECONNREFUSED');
      expect(warnings).toMatchObject([{ code: 'FLYBALL_OUTAGE', message: expect.stringContaining('ECONNREFUSED') }]);
    });

    test('is not a Retry-After, through which a retrying limiter starts nothing', async () => {
      const { clock, limiter, warnings } = createWorld();
      const lane = limiter({ mode, concurrency: 2, retry: true, giveUpAfterMs: 5000 });
      const starts = new Set();
      const task = () => (
        starts.add(clock.time), clock.time < 80_000 ? { status: 429, headers: { 'retry-after': '40' } } : 'ok'
      );
      const calls = Array.from({ length: 10 }, () => watch(clock, lane.run(task)));
      await clock.advance(39_000);
      expect([...starts]).toEqual([0]);
      await clock.advance(200_000);
      expect([calls.map(({ value }) => value), warnings]).toEqual([Array(10).fill('ok'), []]);
    });
  });

  test('is neither one refusal before slow successes, nor two refusals a quiet hour apart', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 1, giveUpAfterMs: 1000 });
    const slow = () => clock.sleep(5000).then(() => 'ok');
    for (const tasks of [
      [refused, slow, slow, refused],
      [refused, slow],
    ]) {
      const calls = tasks.map((task) => watch(clock, lane.run(task)));
      await clock.advance(3_600_000);
      expect(calls.map(({ value, code }) => value ?? code)).toEqual(
        tasks.map((task) => (task === slow ? 'ok' : 'ECONNREFUSED')),
      );
    }
  });

  test('lets a settling map over an endless input recover', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ giveUpAfterMs: 50 });
    function* endless() {
      for (;;) yield (clock.time += 0.05);
    }
    const task = () => clock.sleep(10).then(() => (clock.time < 300 ? refused() : 'ok'));
    const codes = new Set();
    const loop = (async () => {
      for await (const { ok, error } of lane.map(endless(), task, { settle: true, ordered: false })) {
        if (ok) break;
        codes.add(error.code);
      }
    })();
    await clock.advance(1000);
    await loop;
    expect([...codes]).toEqual(['ECONNREFUSED', 'FLYBALL_OUTAGE']);
  });
});

describe('a retried call', () => {
  test('keeps its place in the queue', async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ concurrency: 1, retry: { baseMs: 10 } });
    const order = [];
    for (const name of 'abcd') {
      void run(() => (order.push(name) === 1 ? Promise.reject(httpError(503)) : clock.sleep(100)));
    }
    await clock.advance(1000);
    expect(order.join('')).toBe('abacd');
  });

  test('stops at maxElapsedMs, also while it waits for a slot, with a response that can be read', async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ concurrency: 1, retry: { attempts: Infinity, maxElapsedMs: 1000 } });
    const busy = () => new Response('busy', { status: 503 });
    const alone = watch(clock, run(busy));
    await clock.advance(1000);
    const queued = watch(clock, run(busy));
    void run(never);
    await clock.advance(5000);
    expect([await alone.value.text(), await queued.value.text(), queued.at]).toEqual(['busy', 'busy', 2000]);
  });
});

describe('a signal that times out', () => {
  const timeout = new DOMException('late', 'TimeoutError');
  const obeys = ({ signal }) =>
    new Promise((_, reject) => signal.addEventListener('abort', () => reject(new Error('aborted'))));

  test.each([obeys, never])('is overload at once, and once, and classify is asked', async (task) => {
    const asked = [];
    const lane = createWorld().limiter({ retry: true, classify: (result) => void asked.push(result) });
    const abort = new AbortController();
    lane.run(task, { signal: abort.signal }).catch(() => {});
    abort.abort(timeout);
    await settle();
    expect(lane.snapshot()).toMatchObject({ retrying: 0, outcomes: { overload: 1, ignore: 0, failure: 0 } });
    expect(asked).toEqual([{ ok: false, error: timeout }]);
  });

  test('blames no downstream for a deadline that was spent in the queue', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 1 });
    const abort = new AbortController();
    void lane.run(() => clock.sleep(100));
    lane.run(obeys, { signal: abort.signal }).catch(() => {});
    clock.after(105, () => abort.abort(timeout));
    await clock.advance(200);
    expect(lane.snapshot().outcomes).toMatchObject({ overload: 0, ignore: 1 });
  });
});

test.each([2.5, 50, 5000])(
  'no second holds more than a rate of %d, plus one, however late timers are',
  async (rate) => {
    const { clock, limiter } = createWorld();
    const random = seededRandom(3);
    const { after } = clock;
    clock.after = (ms, action) => after(Math.ceil(ms) + (random() < 1 / Math.min(rate, 1000) ? 90 : random()), action);
    const { run } = limiter({ rate, concurrency: 1000 });
    const starts = [];
    for (let count = 0; count < rate * 8; count++) void run(() => void starts.push(clock.time));
    await clock.advance(9000);
    const most = Math.floor(rate + 1);
    expect(starts.filter((at, index) => at - starts[index - most] < 1000)).toEqual([]);
    expect(starts).toHaveLength(rate * 8);
  },
);
