import { expect, test } from 'vitest';
import { httpError } from '../support/world.ts';
import { createBacklog, createRig, servers } from './knee-support.ts';

const badInput = () => new Error('bad input');
const sometimes = (share, error) => (_load, _now, random) => (random() < share ? error() : undefined);

/** A backlog on a service that can do 100 calls a second. */
async function warmed() {
  const rig = createBacklog({ latency: servers(20, 200) });
  await rig.run(20);
  return rig;
}

test.each([
  ['bad input', badInput],
  ['503s', () => httpError(503)],
])('a little %s does not collapse a lane that keeps up with its work', async (_, error) => {
  const rig = createRig({ latency: servers(50, 500), error: sometimes(0.03, error) });
  rig.arrivals(10);
  const { perSecond, meanWaitMs } = await rig.run(600);
  expect(perSecond).toBeGreaterThan(9);
  expect(meanWaitMs).toBeLessThan(1000);
});

test('one good call in a bad batch does not leave the lane paced', async () => {
  const rig = await warmed();
  let calls = 0;
  rig.error = () => (++calls === 30 ? undefined : badInput());
  await rig.run(10);
  expect((await rig.run(10)).failed).toBeGreaterThan(1000);
});

test('an outage that stutters on its way back still ends', async () => {
  const rig = await warmed();
  rig.error = () => httpError(503);
  await rig.run(20);
  let calls = 0;
  rig.error = () => (++calls === 1 ? undefined : httpError(503));
  await rig.run(20);
  calls = 0;
  rig.error = () => (++calls === 4 ? httpError(503) : undefined);
  await rig.run(120);
  expect((await rig.run(60)).perSecond).toBeGreaterThan(80);
});

test('background failures do not hold down a quota that has been lifted', async () => {
  const rig = await warmed();
  rig.error = () => httpError(429);
  await rig.run(120);
  rig.error = sometimes(0.02, badInput);
  await rig.run(300);
  expect((await rig.run(60)).perSecond).toBeGreaterThan(80);
});

test("a call that hangs in a wall's only slot does not freeze the lane", async () => {
  const rig = await warmed();
  const { latency } = rig;
  let state = 'failing';
  rig.error = () => {
    if (state === 'failing' && rig.limiter.snapshot().limit === 1) state = 'hanging';
    return state === 'failing' ? badInput() : undefined;
  };
  rig.latency = (load) => (state === 'hanging' ? ((state = 'well'), 1e9) : latency(load));
  await rig.run(60);
  expect((await rig.run(60)).perSecond).toBeGreaterThan(80);
});

test('a wall that light traffic never tests lapses', async () => {
  let calls = 0;
  const rig = createRig({ latency: servers(50, 1000) });
  rig.arrivals(0.2);
  await rig.run(300);
  rig.error = () => (calls++ < 2 ? badInput() : undefined);
  expect((await rig.run(3600)).limit).toBe(16);
});
