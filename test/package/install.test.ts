import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { brokenLinks } from '../support/links.ts';
import { createProject, run } from './project.ts';

const { scratch, clone, tarball } = inject('package');
const manifest = JSON.parse(readFileSync(join(clone, 'package.json'), 'utf8'));

// It never closes the limiter, so it also shows that no timer keeps a finished program alive.
const PROGRAM = `
  const limiter = createLimiter({ mode: 'enforce', concurrency: 2 });
  const double = limiter.wrap((n) => new Promise((resolve) => setTimeout(resolve, 1, 2 * n)));
  Promise.all([1, 2, 3, 4].map(double)).then((results) => console.log(results.join()));`;

describe.each([
  ['the tarball', tarball],
  ['a git URL', `git+${pathToFileURL(clone).href}`],
])('installed from %s', (_, source) => {
  let project;
  beforeAll(async () => {
    project = await createProject(scratch, source);
  });
  const bin = (...args) => run(project.folder, join(project.folder, 'node_modules/.bin/flyball'), ...args);

  test('it runs by import', async () => {
    expect(await project.node('use.mjs', `import { createLimiter } from 'flyball'; ${PROGRAM}`)).toBe('2,4,6,8\n');
  });

  test('it runs by require', async () => {
    expect(await project.node('use.cjs', `const { createLimiter } = require('flyball'); ${PROGRAM}`)).toBe('2,4,6,8\n');
  });

  test('import and require share one default controller', async () => {
    const program = `import('flyball').then((it) => console.log(it.defaultController() === require('flyball').defaultController()));`;
    expect(await project.node('both.cjs', program)).toBe('true\n');
  });

  test('every link in its docs leads to a file and a heading', () => {
    expect(brokenLinks(join(project.folder, 'node_modules/flyball'))).toEqual([]);
  });

  test('the bin runs', async () => {
    expect(await bin('--version')).toBe(`${manifest.version}\n`);
    expect(await bin('demo', '--seconds', '3')).toMatch(/^After \d+ s[^]*^enforce +[1-9]/m);
  });

  test("the dashboard's page and every file that it names are served", async () => {
    const program = `
      import { once } from 'node:events';
      import { createServer } from 'node:http';
      import { createTelemetryHandler } from 'flyball/telemetry';
      const server = createServer(createTelemetryHandler()).listen(0, '127.0.0.1');
      await once(server, 'listening');
      const url = 'http://127.0.0.1:' + server.address().port;
      const page = await (await fetch(url)).text();
      for (const [, path] of page.matchAll(/(?:src|href)="([^":#]+)"/g)) console.log((await fetch(new URL(path, url))).status);
      server.close().closeAllConnections();`;
    expect(await project.node('dashboard.mjs', program)).toMatch(/^(200\n)+$/);
  });
});

test('the limiter example runs on the installed package', async () => {
  const project = await createProject(scratch, tarball);
  const output = await project.node('limiter.mjs', readFileSync(join(clone, 'examples/limiter.js'), 'utf8'));
  expect(output).toMatch(/^limit 16 -> \d+: [^]*^Got 3000 of 3000 pages/m);
});

test('`npm start` runs the demo in a fresh clone', async () => {
  expect(await run(clone, 'npm', 'start', '--', '--seconds', '3')).toMatch(/^After \d+ s/m);
});

test('the batch example runs on the installed package', async () => {
  const project = await createProject(scratch, tarball);
  const output = await project.node('batch.mjs', readFileSync(join(clone, 'examples/batch.js'), 'utf8'));
  expect(output).toContain('Uploaded 1992 of 2000 rows.');
});

test.each([
  ['crawl', /^Fetched 17\d\d of 1800 pages/m],
  ['guarded-server', /^paying: served [1-9].*\nfree: served [1-9].*\n.* [1-9]\d* requests got a 503/m],
])('the %s example runs on the installed package', async (name, expected) => {
  const project = await createProject(scratch, tarball);
  expect(await project.node(`${name}.mjs`, readFileSync(join(clone, `examples/${name}.js`), 'utf8'))).toMatch(expected);
});

test('the model-batch example runs on the installed package', async () => {
  const project = await createProject(scratch, tarball, 'openai@6');
  for (const name of ['model-batch', 'model-mock']) {
    writeFileSync(join(project.folder, `${name}.mjs`), readFileSync(join(clone, `examples/${name}.js`)));
  }
  writeFileSync(join(project.folder, 'prompts.txt'), Array.from({ length: 150 }, (_, index) => index).join('\n'));
  const program = `
    const { server, url } = await import('./model-mock.mjs');
    Object.assign(process.env, { OPENAI_BASE_URL: url, OPENAI_API_KEY: 'made-up' });
    await import('./model-batch.mjs');
    server.close();`;
  expect(await project.node('both.mjs', program)).toMatch(/^Answered 150 of 150 prompts/m);
});

test("Jest's fake timers drive a limiter", async () => {
  const project = await createProject(scratch, tarball, 'jest@30');
  const source = `
    import { jest } from '@jest/globals';
    import { createLimiter } from 'flyball';
    test.each(['fixed', 'enforce'])('%s', async (mode) => {
      jest.useFakeTimers();
      const { run } = createLimiter({ mode, rate: 2 });
      const task = jest.fn();
      for (let count = 0; count < 20; count++) run(task);
      await jest.advanceTimersByTimeAsync(4800);
      expect(task).toHaveBeenCalledTimes(10);
      jest.useRealTimers();
    });`;
  writeFileSync(join(project.folder, 'rate.test.mjs'), source);
  const jest = ['--experimental-vm-modules', 'node_modules/jest/bin/jest.js', '--json'];
  expect(JSON.parse(await run(project.folder, process.execPath, ...jest)).numPassedTests).toBe(2);
});
