import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { startConductor } from '../../../servers/conductor.ts';
import { run } from '../../../servers/support/index.ts';
import { contract, survivesRestart } from '../../conductor/contract.ts';
import { gate, realStage } from '../../conductor/stage.ts';
import { conformance, conformanceUnderFaults } from '../../conformance/suite.ts';
import { FULL } from '../../support/full.ts';
import { startProgram } from '../support.ts';
import { driverOf } from './driver.ts';
import { startGateway } from './gateway.ts';

// Most tests only wait, so they all run at once.
vi.setConfig({ maxConcurrency: 32 });

describe.for(FULL ? ['sqlite', 'postgres', 'redis'] : ['redis'])('Conductor on %s', (backend) => {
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

  test('works through TLS with tokens that expire, and reads depths without the deprecated route', async (context) => {
    const { expect } = context;
    const [stage, gateway] = [realStage(server.url, context), await startGateway(server.url)];
    gateway.hides = '/api/tasks/queue/sizes';
    const taskDefName = await stage.define();
    const ids = await stage.startMany(taskDefName, 12);
    const [held, ran] = [gate(), []];
    const execute = ({ inputData }) => (ran.push(inputData.value), held.opened);
    const workers = stage.run([{ taskDefName, execute, concurrency: 2 }], gateway.options);
    await stage.until(() => workers.snapshot()[0].waiting >= 10);
    // A token that is refused within a second of its grant is not replaced.
    await stage.pass(1000);
    gateway.tokens.clear();
    held.open();
    for (const id of ids) expect((await stage.ended(id)).status).toBe('COMPLETED');
    expect([ran.length, gateway.grants, stage.faults()]).toEqual([12, 2, []]);
    expect(gateway.paths).toContain('/api/tasks/queue/all');
    await workers.close({ timeoutMs: 0 });
  });

  test.runIf(backend === 'redis')(
    'nothing keeps the process alive after a close, with the server frozen',
    async (context) => {
      const [stage, gateway] = [realStage(server.url, context), await startGateway(server.url)];
      const programs = [];
      for (const options of [{ serverUrl: server.url }, gateway.options]) {
        const taskDefName = await stage.define();
        await stage.startMany(taskDefName, 40);
        programs.push(await startProgram(new URL('closer.ts', import.meta.url), { taskDefName, ...options }));
      }
      context.onTestFinished(server.freeze());
      await stage.pass(500);
      await Promise.all(programs.map((program) => program.close()));
    },
  );

  test.runIf(backend === 'postgres')('a crash and restart lose no result', (context) =>
    survivesRestart(realStage(server.url, context), server, context.expect),
  );

  const driver = driverOf(() => server);
  if (backend !== 'sqlite') conformance(driver);
  if (backend === 'postgres') conformanceUnderFaults(() => server, driver);
});
