import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { listen, seriesOf } from '../telemetry/support.ts';
import { buildPackage, removePackage, createProject } from './project.ts';

let built;
beforeAll(() => {
  built = buildPackage();
  return () => removePackage(built);
});

const project = (files, options) => createProject(built, files, options);

const IMPORT = `import { createWorker } from 'flyball/worker';`;
const REQUIRE = `const { createWorker } = require('flyball/worker');`;
const TYPES = 'enum Size { One = 1 } const size: number = Size.One;';

/** One job, which runs until the test writes to standard input. */
const worker = (more = '') => `
  const jobs = ['job'];
  createWorker({
    name: 'mail',
    concurrency: 2,
    source: {
      poll: async ({ count }) => jobs.splice(0, count),
      report: async (job, { ok }) => console.log('reported', job, ok),
    },
    async handler() {
      console.log('started');
      await new Promise((resolve) => process.stdin.once('data', resolve));
      ${more}
    },
  });`;

const CONFIG = { 'flyball.ini': '[lane.mail]\nmode = observe\nconcurrency = 7\n' };

async function drain(run, signal = 'SIGTERM') {
  await run.printed('started');
  run.child.kill(signal);
  await run.logged('draining');
  run.child.stdin.end('finish');
  return run.exited;
}

async function expectFullRun(run) {
  const { url } = await run.logged('listening');
  expect(await run.logged('loaded')).toMatchObject({ lanes: { observe: 1, fixed: 0 } });
  expect(seriesOf(await (await fetch(`${url}metrics`)).text())['flyball_limit{lane="mail"}']).toBe(7);
  const { code, stdout, stderr } = await drain(run);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/reported job true\nclosed\n.*"stopped"/);
}

const CLOSE = `() => console.log('closed')`;
const ESM = `${IMPORT} ${worker()} export const close = ${CLOSE};`;
const COMMONJS = `${REQUIRE} ${worker()} module.exports = { ...{ close: ${CLOSE} } };`;
const FLAGS = ['--config', 'flyball.ini', '--port', '0'];

describe('configures, serves and drains', () => {
  test.each([
    ['w.js', 'module', ESM],
    ['w.js', 'commonjs', COMMONJS],
    ['w.ts', 'module', `${TYPES} await null; ${ESM}`],
    ['w.ts', 'commonjs', TYPES + ESM],
    ['w.cts', 'module', TYPES + COMMONJS],
  ])('%s in a project of type %s', async (name, type, text) => {
    const files = { [name]: text, 'package.json': JSON.stringify({ type }), ...CONFIG };
    await expectFullRun(project(files).run(name, ...FLAGS));
  });

  test("TypeScript with a linked flyball, a tsconfig's paths and an import that ends in .js", async () => {
    const files = {
      'w.ts': `export { close } from '@app/outer';`,
      'src/outer.ts': `export { close } from './inner.js';`,
      'src/inner.ts': TYPES + ESM,
      'tsconfig.json': '{ "compilerOptions": { "paths": { "@app/*": ["./src/*"] } } }',
      ...CONFIG,
    };
    await expectFullRun(project(files, { linked: true }).run('w.ts', ...FLAGS));
  });

  test.each(['w.js', 'w.ts'])("%s, whose flyball is another copy than the CLI's", async (name) => {
    const { node } = project({ [name]: ESM, ...CONFIG });
    await expectFullRun(node(join(built, 'dist/cli/main.js'), 'run', name, ...FLAGS));
  });
});

describe('stopping', () => {
  test('/healthz fails during the drain, and a second signal ends it', async () => {
    const run = project({ 'w.js': ESM }).run('w.js', '--port', '0');
    const { url } = await run.logged('listening');
    await run.printed('started');
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    expect((await fetch(`${url}healthz`)).status).toBe(200);
    expect(await (await fetch(url)).text()).toContain('<title>flyball</title>');
    run.child.kill('SIGINT');
    await run.logged('draining');
    expect((await fetch(`${url}healthz`)).status).toBe(503);
    run.child.kill('SIGTERM');
    expect((await run.exited).code).toBe(143);
  });

  test.each([
    ['under npm is one Ctrl-C', `process.env.npm_command = 'exec';`, 0],
    ['otherwise forces the exit', '', 130],
  ])('SIGINT twice in an instant %s', async (_, setUp, code) => {
    const twice = `process.emit('SIGINT'); process.emit('SIGINT');`;
    const run = project({ 'w.js': setUp + twice }, { linked: true }).run('w.js');
    expect((await run.exited).code).toBe(code);
  });

  test('a drain that times out says what was left, and exits 1', async () => {
    const run = project({ 'w.js': ESM }).run('w.js', '--drain-timeout', '0.05');
    await run.printed('started');
    run.child.kill('SIGTERM');
    expect((await run.exited).code).toBe(1);
    expect((await run.logged('stop-failed')).msg).toContain('1 running');
  });

  test("a draining worker can still call another controller's limiter", async () => {
    const text = `${IMPORT} import { createController, createLimiter } from 'flyball';
      const inner = createLimiter({ name: 'mail', controller: createController() });
      ${worker('await inner.run(() => {});')}`;
    const { code, stdout } = await drain(project({ 'w.js': text }).run('w.js'));
    expect([code, stdout]).toEqual([0, expect.stringContaining('reported job true')]);
  });

  const LOOP = 'for (;;) await limiter.run(() => new Promise((resolve) => setTimeout(resolve, 5)));';
  test.each([LOOP, `(async () => { ${LOOP} })();`])('an endless loop over a limiter ends cleanly: %s', async (loop) => {
    const text = `import { createLimiter } from 'flyball'; const limiter = createLimiter(); console.log('started'); ${loop}`;
    expect(await drain(project({ 'w.js': text }).run('w.js'))).toMatchObject({ code: 0, stderr: '' });
  });

  test('a handle that the module leaves open does not keep the process', async () => {
    const run = project({ 'w.js': `${ESM} setInterval(() => {}, 1000);` }).run('w.js');
    expect((await drain(run)).code).toBe(0);
  });

  test('a close() that throws is reported', async () => {
    const text = `${IMPORT} ${worker()} export async function close() { throw new Error('pool is stuck'); }`;
    const { code, stdout } = await drain(project({ 'w.js': text }).run('w.js'));
    expect([code, stdout]).toEqual([1, expect.stringContaining('pool is stuck (w.js:')]);
  });

  test('a module that fails late has its claimed jobs finished', async () => {
    const text = `${IMPORT} ${worker()}
      await new Promise((resolve) => process.once('SIGUSR2', resolve));
      setImmediate(() => console.log('failed'));
      throw new Error('late');`;
    const run = project({ 'w.js': text }).run('w.js');
    await run.printed('started');
    run.child.kill('SIGUSR2');
    await run.printed('failed');
    run.child.stdin.end('finish');
    expect(await run.exited).toMatchObject({ code: 1, stdout: expect.stringContaining('reported job true') });
  });
});

describe('logging', () => {
  const FINITE = `import { createLimiter } from 'flyball';
    const law = () => ({ record: () => ({ limit: 3, reason: 'why' }) });
    const limiter = createLimiter({ name: 'a\\nb\\u001b[2J', mode: 'enforce', concurrency: 2, law });
    createLimiter({ name: 'odd', maxConcurrency: 20 });
    await Promise.all([1, 2, 3, 4].map(() => limiter.run(async () => {})));`;

  test('is JSON in a pipe, and a module that finishes ends the run', async () => {
    const run = project({ 'w.js': FINITE, ...CONFIG }).run('w.js', ...FLAGS);
    expect(await run.exited).toMatchObject({ code: 0, stderr: '' });
    expect(await run.logged('decision')).toMatchObject({ level: 'info', lane: 'a\nb\u001b[2J', from: 2, to: 3 });
    const codes = run.logs().flatMap(({ level, code }) => (level === 'warn' ? code : []));
    expect(codes).toEqual(['FLYBALL_OPTION_IGNORED', 'FLYBALL_CONFIG_LANE_UNUSED']);
  });

  test('is text on a terminal, where a name cannot break a line', async () => {
    const { node } = project({ 'w.js': FINITE, 'tty.cjs': 'process.stdout.isTTY = true;' });
    const { stdout } = await node('-r', './tty.cjs', 'node_modules/flyball/dist/cli/main.js', 'run', 'w.js').exited;
    expect(stripVTControlCharacters(stdout)).toMatch(
      /^\d\d:\d\d:\d\d info {2}a\\x0ab\\x1b\[2J: 2 -> 3 \(downstream\) why$/m,
    );
  });

  test('says so if the module opens no lane', async () => {
    const run = project({ 'w.js': 'export function start() {}' }).run('w.js');
    expect(await run.logged('warning')).toMatchObject({ code: 'FLYBALL_NO_LANES' });
  });
});

describe('gives a one-line cause for', () => {
  async function expectRefusal(run, cause) {
    const { code, stderr } = await run.exited;
    expect(stderr).toMatch(cause);
    expect([code, stderr.trimEnd().split('\n').length]).toEqual([1, 1]);
  }

  test.each([
    ['a missing file', 'other.js', '', /There is no file .*other\.js/],
    ['a folder', '.', '', /It is a folder/],
    ['a throw', 'w.js', `\nthrow new Error('no\\nDATABASE_URL');`, /no DATABASE_URL \(w\.js:2\)/],
    ['a throw in TypeScript', 'w.ts', `\nconst n: number = 1;\nthrow new Error('bad');`, /bad \(w\.ts:3\)/],
    ['a thrown string', 'w.js', `throw 'bad';`, /Cannot run w\.js: bad$/m],
    ['a syntax error', 'w.js', 'const = 1;', /Unexpected token/],
    ['a syntax error in TypeScript', 'w.ts', '\nconst = 1;', /Unexpected token.*w\.ts:2/],
    ['a missing import', 'w.js', `import './gone.js';`, /Cannot find module .*gone\.js/],
    ['a missing require', 'w.cjs', `require('./gone.js');`, /Cannot find module '\.\/gone\.js' \(w\.cjs:1\)/],
    ['a bad option', 'w.js', `${IMPORT}\ncreateWorker({ concurrency: 0 });`, /concurrency must be .* \(w\.js:2\)/],
  ])('%s', async (_, name, text, cause) => {
    await expectRefusal(project(text ? { [name]: text } : {}, { linked: true }).run(name), cause);
  });

  test.each([
    [['--config', 'gone.ini'], /gone\.ini/],
    [['--port', 'http'], /A port is a whole number/],
    [['--drain-timeout', '30s'], /number of seconds/],
    [['--host', '127.0.0.1'], /--host needs --port/],
  ])('%j', async (flags, cause) => {
    await expectRefusal(project({ 'w.js': ESM }, { linked: true }).run('w.js', ...flags), cause);
  });

  test('a port in use, before any job is claimed', async () => {
    const { port } = new URL(await listen(() => {}));
    const run = project({ 'w.js': ESM }, { linked: true }).run('w.js', '--port', port);
    await expectRefusal(run, `127.0.0.1:${port}: the port is in use`);
    expect((await run.exited).stdout).toBe('');
  });
});

test('SIGHUP reloads the config, and a bad file leaves the run as it was', async () => {
  const { folder, run: start } = project({ 'w.js': `process.chdir('..'); ${ESM}`, ...CONFIG });
  const run = start('w.js', ...FLAGS);
  const { url } = await run.logged('listening');
  await run.printed('started');
  async function reload(concurrency, event) {
    writeFileSync(join(folder, 'flyball.ini'), `[lane.mail]\nmode = observe\nconcurrency = ${concurrency}\n`);
    run.child.kill('SIGHUP');
    const { msg } = await run.logged(event);
    return { msg, ...seriesOf(await (await fetch(`${url}metrics`)).text()) };
  }
  expect(await reload('many', 'reload-failed')).toMatchObject({
    msg: expect.stringContaining('flyball.ini:3: concurrency is "many"'),
    'flyball_limit{lane="mail"}': 7,
    'flyball_warnings_total{code="FLYBALL_RELOAD_FAILED"}': 1,
  });
  expect(await reload(3, 'reloaded')).toMatchObject({ 'flyball_limit{lane="mail"}': 3 });
  expect(await drain(run)).toMatchObject({ code: 0, stderr: '' });
});
