import { expect, test } from 'vitest';
import { seats } from '../../bench/tune/service.ts';
import { Refusal } from '../../src/cli/tune/load.ts';
import { TuneSearch } from '../../src/cli/tune/search.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

/** `serviceOn` is given the clock, seeded randomness and the count of calls that are running. */
async function tune(serviceOn, { seed = 1, max = 64, stopAtMs = Infinity } = {}) {
  const [clock, stop, calls] = [new VirtualClock(), new AbortController(), { now: 0, most: 0, all: 0 }];
  let state = 7919 * seed;
  const service = serviceOn(clock, () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647, calls);
  const call = () => {
    calls.most = Math.max(calls.most, ++calls.now);
    calls.all++;
    return service().finally(() => calls.now--);
  };
  if (stopAtMs < Infinity) clock.after(stopAtMs, () => stop.abort());
  const startedAt = clock.now();
  const search = new TuneSearch(call, { clock, seconds: 30, max, stop: stop.signal }, () => {});
  const found = search.run().then((finding) => ({ ...finding, calls, ms: clock.now() - startedAt }));
  await clock.advance(40_000);
  return found;
}

const steady = (capacity, ms) => (clock, random) => seats(capacity, () => clock.sleep(ms * (0.7 + 0.6 * random())));
const varied = (capacity, ms) => (clock, random) => seats(capacity, () => clock.sleep(-ms * Math.log(random())));

test.each([
  ['one seat', 1, steady(1, 30)],
  ['steady calls', 7, steady(7, 100)],
  ['slow calls', 30, steady(30, 250)],
  ['calls that vary', 12, varied(12, 80)],
  ['slower calls that vary', 25, varied(25, 100)],
  ['a shared processor', 10, (clock, _, calls) => () => clock.sleep(80 * Math.max(1, calls.now / 10))],
  [
    'a service that thrashes',
    20,
    (clock, random, calls) => () => clock.sleep((80 + 40 * random()) * Math.max(1, calls.now / 20) ** 1.5),
  ],
])('with %s, nine runs of ten are within a fifth of %i', async (_, capacity, service) => {
  const found = [];
  for (let seed = 1; seed <= 10; seed++) found.push((await tune(service, { seed })).concurrency);
  expect(found.filter((number) => Math.abs(number - capacity) <= capacity / 5).length, found.join(' ')).toBeGreaterThan(
    8,
  );
});

test('it never passes the max, and says that there may be more', async () => {
  const { concurrency, interval, reason, calls } = await tune(steady(100, 100), { max: 10 });
  expect([concurrency, interval, calls.most]).toEqual([10, null, 10]);
  expect(reason).toContain('--max 10');
});

test('it stops at the first refusal, and names a number below it', async () => {
  let atRefusal;
  const { concurrency, reason, calls } = await tune((clock, _, running) => async () => {
    if (running.now <= 14) return clock.sleep(100);
    atRefusal ??= running.all;
    throw new Refusal('status 429');
  });
  expect([concurrency, calls.most, calls.all - atRefusal]).toEqual([12, 18, 3]);
  expect(reason).toContain('status 429');
});

test('a few failures do not stop it', async () => {
  const { concurrency } = await tune((clock, random, calls) => {
    const serve = steady(8, 100)(clock, random);
    return () => (calls.all % 20 === 0 ? serve().then(() => Promise.reject(new Error('no'))) : serve());
  });
  expect(concurrency).toBe(8);
});

test('an interruption ends it at once, with what it has', async () => {
  const { concurrency, interval, ms } = await tune(steady(40, 100), { stopAtMs: 3000 });
  expect([concurrency > 1, interval, ms]).toEqual([true, null, 3000]);
});

test.each([
  ['fails', () => () => Promise.reject(new Error('status 404')), /status 404/],
  ['hangs', () => () => new Promise(() => {}), /time was up/],
])('a target that %s is called once, and gives no number', async (_, service, reason) => {
  expect(await tune(service)).toMatchObject({
    concurrency: null,
    reason: expect.stringMatching(reason),
    calls: { all: 1 },
  });
});

test.each([
  ['an interruption', 3000, 3000],
  ['the end of its time', Infinity, 33_500],
])('a call that hangs among good ones does not outlast %s', async (_, stopAtMs, ms) => {
  const service = (clock, __, calls) => () => (calls.all === 12 ? new Promise(() => {}) : clock.sleep(100));
  expect(await tune(service, { stopAtMs })).toMatchObject({ concurrency: expect.any(Number), ms });
});
