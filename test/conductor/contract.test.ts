import { describe, test } from 'vitest';
import { contract, survivesRestart } from './contract.ts';
import { fakeStage } from './stage.ts';

describe('the fake with a SQL store', () => {
  contract((context) => fakeStage(context, { store: 'sql' }), { keepsLogs: true, servesPayloads: false });

  test('a restart of two minutes loses no result', async (context) => {
    const stage = await fakeStage(context);
    const restart = () => stage.pass(120_000).then(() => stage.server.start());
    await survivesRestart(stage, { kill: () => stage.server.kill(), restart }, context.expect);
  });
});

describe('the fake with a Redis store', () => {
  async function open(context) {
    const stage = await fakeStage(context, { store: 'redis' });
    stage.server.payloadUrl = `${stage.server.url}/api/external/`;
    return stage;
  }
  contract(open, { keepsLogs: true, servesPayloads: true });
});
