import { describe, expect, test } from 'vitest';
import { knee } from '../../src/laws/knee/knee.ts';
import { httpError } from '../support/world.ts';
import { createBacklog, quota, servers } from './knee-support.ts';

describe('a law that is given what an earlier one learned', () => {
  const resuming = (learned) => (settings) => knee({ ...settings, learned });

  test('keeps to a quota from its first call', async () => {
    const accepts = quota(10);
    const error = (_load, now) => !accepts(now) && httpError(429);
    const rig = createBacklog({ law: resuming({ knee: 1, perSecond: 10 }), latency: () => 100, error });
    expect(await rig.run(1)).toMatchObject({ failed: 0, boundBy: 'quota' });
  });

  test('leaves a quota that has been lifted within seconds', async () => {
    const rig = createBacklog({ law: resuming({ knee: 1, perSecond: 5 }), latency: servers(30, 200) });
    await rig.run(10);
    expect((await rig.run(5)).perSecond).toBeGreaterThan(0.85 * 150);
  });

  test.each([
    [{ perSecond: 10 }, 429],
    [{ perSecond: 10 }, 503],
    [{ refusedAbove: 5 }, 429],
    [{ refusedAbove: 5 }, 503],
  ])('backs off from %j if its first calls get %d, and recovers', async (learned, status) => {
    const law = resuming({ knee: 1, ...learned });
    const rig = createBacklog({ law, latency: servers(16, 500), error: () => httpError(status) });
    expect((await rig.run(10)).failed).toBeLessThan(50);
    rig.error = () => undefined;
    await rig.run(50);
    expect((await rig.run(10)).perSecond).toBeGreaterThan(0.85 * 32);
    expect(rig.warnings).toEqual([]);
  });

  test('cuts at once if latency is far above what it was', async () => {
    const law = resuming({ knee: 1, atLimit: 40, typicalMs: 100 });
    const rig = createBacklog({ law, concurrency: 40, latency: () => 500 });
    expect((await rig.run(1)).lowest).toBe(10);
  });

  test.each([null, 'text', { knee: 2, perSecond: 1 }, { knee: 1, perSecond: -1, refusedAbove: 'x' }])(
    'passes over %j',
    async (learned) => {
      const limits = async (law) => (await createBacklog({ law, latency: servers(8, 100) }).run(3)).decisions;
      expect(await limits(resuming(learned))).toEqual(await limits(knee));
    },
  );
});

test('trials are routine decisions, and a cut for refusals is not', async () => {
  const rig = createBacklog({ latency: servers(30, 100) });
  await rig.run(10);
  const probes = (await rig.run(10)).decisions.filter(({ reason }) => reason.includes('limit is being tried'));
  expect(new Set(probes.map(({ routine }) => routine))).toEqual(new Set([true]));
  rig.error = (load) => load > 10 && httpError(503);
  // A cap this far below the limit may at first look like a quota, so the first cut may be a pace.
  const cuts = (await rig.run(2)).decisions.filter(({ evidence }) => evidence.refusedAbove ?? evidence.perSecond);
  expect(cuts[0].routine).toBe(false);
  expect(cuts.find(({ to }) => to <= 10).routine).toBe(false);
});
