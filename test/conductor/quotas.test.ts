import { expect, test } from 'vitest';
import { completes, fakeStage } from './stage.ts';

test("a task's cost is held to the quota, and corrected through its context", async (context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  const ids = await stage.startMany(taskDefName, 3);
  const startedAt = [];
  const execute = (_task, { spent }) => {
    if (startedAt.push(stage.clock.time) === 1) spent({ tokens: 10 });
    return completes({});
  };
  stage.run([
    { taskDefName, execute, cost: () => ({ tokens: 60 }), quotas: [{ limit: 100, perMs: 5000, unit: 'tokens' }] },
  ]);
  for (const id of ids) expect(await stage.ended(id)).toMatchObject({ status: 'COMPLETED' });
  expect(startedAt.map((at) => Math.floor((at - startedAt[0]) / 5000))).toEqual([0, 0, 1]);
});
