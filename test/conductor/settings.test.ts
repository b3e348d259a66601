import { makeCertificate } from '../../servers/support/index.ts';
import { hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { resolveConnection } from '../../src/queues/conductor/connection.ts';
import { planWorker } from '../../src/queues/conductor/workers.ts';
import { fakeStage, gate } from './stage.ts';

const { certPath, keyPath } = await makeCertificate();
afterEach(() => vi.unstubAllEnvs());
const setEnv = (variables) => Object.entries(variables).forEach(([name, value]) => vi.stubEnv(name, value));
const execute = () => {};
const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

describe('the connection', () => {
  const serverUrl = 'http://127.0.0.1:1';

  test.for([
    ['', '/api'],
    ['/', '/api'],
    ['/api', '/api'],
    ['/api/', '/api'],
    ['/conductor', '/conductor/api'],
  ])('a URL that ends in "%s" has its API at %s', ([path, api]) => {
    expect(resolveConnection({ serverUrl: serverUrl + path }).apiUrl).toBe(serverUrl + api);
  });

  test('variables win over code, unless they are blank', () => {
    setEnv({ CONDUCTOR_SERVER_URL: `${serverUrl}/env`, CONDUCTOR_AUTH_KEY: ' ', CONDUCTOR_AUTH_SECRET: 'env\n' });
    setEnv({ CONDUCTOR_REQUEST_TIMEOUT_MS: '1234', CONDUCTOR_TLS_INSECURE: 'TRUE' });
    expect(resolveConnection({ serverUrl, keyId: 'code', keySecret: 'code', requestTimeoutMs: 5 })).toMatchObject({
      apiUrl: `${serverUrl}/env/api`,
      credentials: { keyId: 'code', keySecret: 'env' },
      requestTimeoutMs: 1234,
      tls: { rejectUnauthorized: false },
    });
  });

  test.for([
    [{ serverUrl: undefined }, 'serverUrl (or CONDUCTOR_SERVER_URL) is missing'],
    [{ serverUrl: 'localhost:8080' }, 'starts with http:// or https://, but is "localhost:8080"'],
    [{ serverUrl: 'http://me:hunter2@127.0.0.1' }, 'must hold no user'],
    [{ proxyUrl: 'me:hunter2@127.0.0.1' }, 'but is "...@127.0.0.1"'],
    [{ keySecret: 'hunter2' }, 'keyId (or CONDUCTOR_AUTH_KEY) is not'],
    [{ tlsCaPath: fixture('missing.pem') }, 'CONDUCTOR_TLS_CA_PATH) must name a readable PEM file: ENOENT'],
    [{ tlsCaPath: fixture('by-import.mjs') }, 'is not in PEM format'],
    [{ tlsCaPath: '-----BEGIN hunter2' }, "takes a file's path"],
    [{ tlsCertPath: certPath }, 'CONDUCTOR_TLS_KEY_PATH) is not'],
    [{ tlsCertPath: keyPath, tlsKeyPath: certPath }, 'a matching pair'],
  ])('refuses bad settings, and shows no secret (%#)', ([options, message]) => {
    const resolve = () => resolveConnection({ serverUrl, ...options });
    expect(resolve).toThrow(message);
    expect(resolve).not.toThrow('hunter2');
  });
});

describe("a worker's settings", () => {
  const plan = (own, defaults = {}, warn = () => {}) =>
    planWorker({ taskDefName: 'send-mail', execute, ...own }, 0, defaults, warn);

  test('come from the options, the worker and each form of variable, in rising strength', () => {
    expect(plan({}).queue).toEqual({ taskType: 'send-mail', domain: undefined, workerId: hostname() });
    expect(plan({ domain: undefined }, { domain: 'options' }).queue.domain).toBe('options');
    expect(plan({ domain: 'own' }, { domain: 'options' }).queue.domain).toBe('own');
    const forms = ['conductor.worker.all.domain', 'CONDUCTOR_WORKER_ALL_DOMAIN', 'conductor.worker.send-mail.domain'];
    for (const name of [...forms, 'CONDUCTOR_WORKER_SEND_MAIL_DOMAIN', 'CONDUCTOR_WORKER_SEND-MAIL_DOMAIN']) {
      vi.stubEnv(name, name);
      expect(plan({ domain: 'own' }).queue.domain).toBe(name);
    }
  });

  test("include all of the SDK's properties", () => {
    const values = { POLL_INTERVAL: '250', POLL_TIMEOUT: '0', CONCURRENCY: '3', WORKER_ID: 'w', PAUSED: 'yes' };
    const flags = { LEASE_EXTEND_ENABLED: 'off', REGISTER_TASK_DEF: '1', OVERWRITE_TASK_DEF: 'False' };
    for (const [name, value] of Object.entries({ ...values, ...flags }))
      vi.stubEnv(`CONDUCTOR_WORKER_ALL_${name}`, value);
    expect(plan({}).settings).toEqual({
      pollInterval: 250,
      pollTimeout: 0,
      concurrency: 3,
      workerId: 'w',
      paused: true,
      leaseExtendEnabled: false,
      registerTaskDef: true,
      overwriteTaskDef: false,
    });
  });

  test.for([
    'conductor.worker.send-mail.adaptive_max_concurrency',
    'CONDUCTOR_WORKER_SEND_MAIL_ADAPTIVE_MAX_CONCURRENCY',
  ])('%s lowers the numbers in code', (name) => {
    vi.stubEnv(name, '4');
    const { settings } = plan({ concurrency: 10 }, { minConcurrency: 6, maxConcurrency: 100 });
    expect(settings).toEqual({ minConcurrency: 4, concurrency: 4, maxConcurrency: 4 });
  });

  test("lift the options' ceiling only with a warning", () => {
    const warn = vi.fn();
    expect(plan({ concurrency: 50 }, { maxConcurrency: 20 }, warn).settings.maxConcurrency).toBe(50);
    expect(warn).toHaveBeenCalledExactlyOnceWith('send-mail', expect.stringContaining('maxConcurrency (20)'));
  });

  test.for([
    ['CONDUCTOR_WORKER_ALL_CONCURRENCY', 'ten', "must be a whole number of at least 1, but is 'ten'"],
    ['conductor.worker.all.adaptive_max_concurrency', '0', 'must be a whole number of at least 1, but is 0'],
    ['CONDUCTOR_WORKER_ALL_PAUSED', 'ture', "must be true or false, but is 'ture'"],
  ])('refuse %s=%s by name', ([name, value, message]) => {
    vi.stubEnv(name, value);
    expect(() => plan({})).toThrow(`${name} ${message}`);
  });
});

describe('runConductorWorkers', () => {
  test.for([
    [undefined, {}, 'getRegisteredWorkers()'],
    [[], {}, 'at least one worker'],
    [[null], {}, 'workers[0].taskDefName must be a string'],
    [[{ taskDefName: 'a' }], {}, 'Worker "a": execute must be a function'],
    [[{ taskDefName: 'a', execute, concurrency: 0 }], {}, 'Worker "a": concurrency must be'],
    [[{ taskDefName: 'a', execute }], { maxStandby: 305 }, 'from 0 to 64'],
    [[{ taskDefName: 'a', execute }], { workerID: 'w' }, "has no option 'workerID'"],
    [
      ['a', 'b'].map((taskDefName, n) => ({ taskDefName, execute, concurrency: n + 1, maxConcurrency: 1 })),
      {},
      'Lane "b"',
    ],
  ])('refuses bad input, and leaves nothing running (%#)', async ([workers, options, message], context) => {
    const { run, pass, server, controller, clock } = await fakeStage(context);
    expect(() => run(workers, options)).toThrow(message);
    await pass(1000);
    expect([server.requests, controller.snapshot().lanes, clock.keepingAlive]).toEqual([[], [], 0]);
  });

  test.for([
    ['fixed', { concurrency: 5 }, {}],
    ['enforce', {}, { CONDUCTOR_WORKER_ALL_ADAPTIVE_MAX_CONCURRENCY: '5' }],
  ])('holds a backlog to exactly its number in %s mode', async ([mode, options, variables], context) => {
    setEnv(variables);
    const stage = await fakeStage(context);
    const taskDefName = await stage.define();
    const ids = await stage.startMany(taskDefName, 60);
    const seen = { running: 0, most: 0 };
    async function counted() {
      seen.most = Math.max(seen.most, ++seen.running);
      await stage.clock.sleep(300);
      seen.running--;
    }
    stage.run([{ taskDefName, execute: counted }], { mode, ...options });
    await stage.ended(ids.at(-1));
    expect(seen.most).toBe(5);
  });

  test('two domains of a task type share one lane, and pause by that type', async (context) => {
    const stage = await fakeStage(context);
    const taskDefName = await stage.define();
    const { opened, open } = gate();
    const both = ['eu', 'us'].map((domain) => ({ taskDefName, domain, execute: () => opened }));
    const workers = stage.run(both, { name: 'prod', concurrency: 3, classify: () => undefined });
    workers.pause(taskDefName);
    const start = (domain) => stage.api.start(taskDefName, 0, { [taskDefName]: domain });
    const ids = await Promise.all(['eu', 'eu', 'us', 'us'].map(start));
    await stage.pass(2000);
    expect(workers.snapshot()).toMatchObject([{ name: `prod/${taskDefName}`, inFlight: 0 }]);
    workers.resume();
    await stage.pass(2000);
    expect(workers.snapshot()[0].inFlight).toBe(3);
    workers.update({ concurrency: 4 }, taskDefName);
    await stage.pass(2000);
    expect(workers.snapshot()[0].inFlight).toBe(4);
    open();
    for (const id of ids) expect((await stage.ended(id)).status).toBe('COMPLETED');
    expect(stage.warnings).toEqual([]);
    expect(() => workers.pause('typo')).toThrow(`one of '${taskDefName}'`);
  });
});

test.for([
  ['fixed', 1],
  ['observe', 1],
  ['enforce', 16],
])(
  'a worker with no concurrency under %s starts at %i, and runs one at a time once fixed',
  async ([mode, limit], context) => {
    const stage = await fakeStage(context);
    const workers = stage.run([{ taskDefName: await stage.define(), execute }], { mode });
    expect(workers.snapshot()).toMatchObject([{ limit }]);
    workers.update({ mode: 'fixed' });
    expect(workers.snapshot()).toMatchObject([{ limit: 1 }]);
  },
);
