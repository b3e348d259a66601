import { beforeAll, test } from 'vitest';
import { buildPackage, removePackage } from '../cli/project.ts';
import { expectOrderlyLife, startApplication } from './support.ts';

let built;
beforeAll(() => {
  built = buildPackage();
  return () => removePackage(built);
});

test.each([
  { legacy: true, type: 'commonjs' },
  { legacy: false, type: 'module' },
])('a compiled application works, and drains on SIGTERM: %j', async (options) => {
  await expectOrderlyLife(await startApplication(built, options));
});
