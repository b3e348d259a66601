import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { npmPackages } from '../../../servers/support/index.ts';
import { buildPackage, removePackage } from '../../cli/project.ts';
import { expectOrderlyLife, startApplication } from '../../nestjs/support.ts';
import { FULL } from '../../support/full.ts';

let built;
beforeAll(() => {
  built = buildPackage();
  return () => removePackage(built);
});

/** The packages of Nest 12 are not released in step. */
const BESIDE_CORE = { '12.7.0': { common: '12.7.2', 'platform-express': '12.6.3' } };

function installNest(version) {
  const nest = ['common', 'core', 'platform-express'].map(
    (name) => `@nestjs/${name}@${BESIDE_CORE[version]?.[name] ?? version}`,
  );
  return npmPackages('nestjs', nest);
}

// The oldest release of the peer range, and each major: they differ in the order of their shutdown hooks.
const RELEASES = [
  ['10.0.0', 'commonjs'],
  ['10.4.22', 'commonjs'],
  ['11.2.14', 'commonjs'],
  ['12.7.0', 'module'],
];

test.each(FULL ? RELEASES : RELEASES.slice(-1))(
  'Nest %s on Express serves the dashboard, and drains first',
  async (version, type) => {
    const installed = join(await installNest(version), 'node_modules');
    const modules = Object.fromEntries(['@nestjs', 'reflect-metadata'].map((name) => [name, join(installed, name)]));
    const application = await startApplication(built, { legacy: true, type, modules, flags: ['--http'] });
    const { url } = await application.logged('listening');
    const get = async (path) => (await fetch(url + path)).text();

    expect(await get('/')).toBe('home');
    expect(await get('/flyball/metrics')).toContain('flyball_mode{lane="home",mode="enforce"} 1');
    expect((await fetch(`${url}/flyball`)).url).toBe(`${url}/flyball/`);
    expect(await get('/flyball/')).toContain('<title>flyball</title>');
    expect(JSON.parse(await get('/flyball/assets/state.json'))).toHaveProperty('lanes');
    await expectOrderlyLife(application);
  },
);
