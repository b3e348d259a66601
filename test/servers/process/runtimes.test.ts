import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { npmPackages } from '../../../servers/support/install.ts';

const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };

test.each([
  ['bun', '1.5.0', '@oven', 'bin/bun', []],
  ['deno', '2.9.6', '@deno', 'deno', ['run', '--allow-all', '--no-lock']],
])('the limiter, the keyed limiter and createFetch work on %s', async (name, version, scope, program, args) => {
  // No install script runs, so the program is taken from the package that npm chose for this platform.
  const platforms = join(await npmPackages(name, [`${name}@${version}`]), 'node_modules', scope);
  const runtime = join(platforms, readdirSync(platforms)[0], program);
  const output = execFileSync(runtime, [...args, 'test/servers/process/smoke.mjs'], { env, encoding: 'utf8' });
  const { plainMost, keyedMost, cpu, bodies, warnings } = JSON.parse(output);
  expect(plainMost).toBe(100);
  expect(keyedMost).toBeGreaterThan(100);
  expect(cpu).toBeLessThan(0.6);
  expect(bodies).toEqual(Array.from({ length: 50 }, (_, index) => `/${index}`));
  expect(warnings).toEqual(['FLYBALL_READING_MISSING']);
});
