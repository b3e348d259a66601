import { afterAll, beforeAll, describe, test } from 'vitest';
import { startConductor } from '../../../servers/conductor.ts';
import { contract, survivesRestart } from '../../conductor/contract.ts';
import { realStage } from '../../conductor/stage.ts';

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

  test.runIf(backend === 'postgres')('a crash and restart lose no result', (context) =>
    survivesRestart(realStage(server.url, context), server, context.expect),
  );
});
