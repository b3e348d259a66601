import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { createProject, run } from './project.ts';

const { scratch, clone, tarball } = inject('package');
const manifest = JSON.parse(readFileSync(join(clone, 'package.json'), 'utf8'));
const ENTRIES = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `flyball${path.slice(1)}`);

/** Every other entry must load with no optional peer at all. */
const NEEDS = {
  'flyball/bullmq': ['bullmq'],
  'flyball/sqs': ['@aws-sdk/client-sqs'],
  'flyball/rabbitmq': ['amqplib'],
  'flyball/nestjs': ['@nestjs/common', '@nestjs/core'],
  'flyball/telemetry/opentelemetry': ['@opentelemetry/api'],
};
const STANDALONE = ENTRIES.filter((entry) => !NEEDS[entry]);

const tool = (name, ...args) => run(clone, join(clone, 'node_modules/.bin', name), ...args);

async function expectToLoad(project, entry) {
  const imported = await project.node('load.mjs', `console.log(Object.keys(await import('${entry}')).join());`);
  expect(imported).toMatch(/\w/);
  expect(await project.node('load.cjs', `console.log(Object.keys(require('${entry}')).join());`)).toBe(imported);
}

let bare;
beforeAll(async () => {
  bare = await createProject(scratch, tarball);
});

describe('the tarball', () => {
  test('passes publint', async () => {
    await expect(tool('publint', 'run', tarball, '--strict')).resolves.toContain('All good');
  });

  test('passes attw', async () => {
    await expect(tool('attw', tarball, '--profile', 'esm-only')).resolves.toContain('flyball');
  });

  test('holds the build, the docs, the examples and the monitoring files, and nothing else', async () => {
    const files = (await run(scratch, 'tar', '-tzf', tarball)).trim().split('\n');
    for (const file of ['LICENSE', 'CHANGELOG.md', 'monitoring/alerts.yml', 'monitoring/grafana.json'])
      expect(files).toContain(`package/${file}`);
    const expected =
      /^package\/((dist|docs|examples|monitoring)\/|(LICENSE|(README|CHANGELOG|CONTRIBUTING)\.md|package\.json)$)/;
    expect(files.filter((file) => !expected.test(file))).toEqual([]);
  });
});

describe('with no optional peer', () => {
  test('none is installed', () => {
    // That one is also a dependency of prom-client.
    const peers = Object.keys(manifest.peerDependencies).filter((peer) => peer !== '@opentelemetry/api');
    expect(peers.filter((peer) => existsSync(join(bare.folder, 'node_modules', peer)))).toEqual([]);
  });

  test.each(STANDALONE)('%s loads by import and by require', (entry) => expectToLoad(bare, entry));

  test('their types compile, from ES modules and from CommonJS', async () => {
    const source = `${STANDALONE.map((entry, i) => `export * as entry${i} from '${entry}';`).join('\n')}
      import { createLimiter } from 'flyball';
      export const length: Promise<number> = createLimiter().run(async () => 'text'.length);
      // @ts-expect-error
      createLimiter({ mode: 'adaptive' });`;
    const files = ['use.mts', 'use.cts'];
    const typeRoots = [join(clone, 'node_modules/@types')];
    const compilerOptions = {
      module: 'nodenext',
      lib: ['es2023'],
      strict: true,
      noEmit: true,
      types: ['node'],
      typeRoots,
    };
    for (const file of files) writeFileSync(join(bare.folder, file), source);
    writeFileSync(join(bare.folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
    await expect(tool('tsc', '--project', bare.folder)).resolves.toBe('');
  });
});

test.each(Object.entries(NEEDS))('%s loads with only %s', async (entry, peers) => {
  const versions = peers.map((peer) => `${peer}@${manifest.devDependencies[peer]}`);
  await expectToLoad(await createProject(scratch, tarball, ...versions), entry);
});

describe("import 'flyball'", () => {
  test('loads no third-party code: it works with every dependency gone', async () => {
    const alone = await createProject(scratch);
    cpSync(join(bare.folder, 'node_modules/flyball'), join(alone.folder, 'node_modules/flyball'), { recursive: true });
    const program = `import { createLimiter } from 'flyball'; console.log(await createLimiter({ mode: 'enforce' }).run(() => 'ran'));`;
    expect(await alone.node('use.mjs', program)).toBe('ran\n');
    await expect(alone.node('config.mjs', `import 'flyball/config';`)).rejects.toThrow(/ERR_MODULE_NOT_FOUND/);
  });

  test('starts nothing: no timer, handle, process listener or global', async () => {
    // A synchronous load, so that whatever the hook sees is the package's doing and not the loader's.
    // From Node 22 on, importing node:util opens Node's own stderr, so that is opened first.
    const program = `
      void process.stderr;
      const state = () => [...Reflect.ownKeys(globalThis), ...process.eventNames().map((name) => String(name) + process.listenerCount(name))];
      const before = new Set(state());
      const started = [];
      const hook = require('node:async_hooks').createHook({ init: (_, type) => type === 'PROMISE' || started.push(type) }).enable();
      require('flyball');
      hook.disable();
      console.log(JSON.stringify([...started, ...state().filter((each) => !before.has(each)).map(String)]));`;
    expect(JSON.parse(await bare.node('quiet.cjs', program))).toEqual([]);
  });
});
