import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { startConductor } from '../../../servers/conductor.ts';
import { run } from '../../../servers/support/index.ts';
import { contract, survivesRestart } from '../../conductor/contract.ts';
import { realStage } from '../../conductor/stage.ts';

// Most tests only wait, so they all run at once.
vi.setConfig({ maxConcurrency: 32 });

describe.for(['sqlite', 'postgres', 'redis'])('Conductor on %s', (backend) => {
  const payloadStore = backend === 'postgres';
  let server;
  beforeAll(async () => {
    server = await startConductor({ backend, payloadStore });
  });
  afterAll(() => server?.stop());

  describe.concurrent('keeps the contract', () => {
    const features = { keepsLogs: backend !== 'redis', servesPayloads: payloadStore };
    contract((context) => realStage(server.url, context), features);
  });

  test.runIf(backend === 'redis')('runs the example', async ({ expect }) => {
    const env = { CONDUCTOR_SERVER_URL: server.url };
    expect(await run(process.execPath, ['examples/conductor.js'], { env })).toContain('Charged 200 orders.');
  });

  test.runIf(backend === 'postgres')('a crash and restart lose no result', (context) =>
    survivesRestart(realStage(server.url, context), server, context.expect),
  );
});
