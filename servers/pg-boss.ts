import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { npmPackages } from './support/index.ts';

export const LATEST_PG_BOSS = '12.40.0';

/** Installs a release of pg-boss if need be, and starts it in a schema of that release's own. */
// oxlint-disable-next-line typescript/no-explicit-any -- its types are not installed
export async function startBoss(version: string, options: object): Promise<any> {
  const folder = await npmPackages('pg-boss', [`pg-boss@${version}`]);
  const module = await import(pathToFileURL(createRequire(`${folder}/`).resolve('pg-boss')).href);
  const boss = new (module.PgBoss ?? module.default)({ schema: schemaOf(version), schedule: false, ...options });
  boss.on('error', () => {});
  await boss.start();
  return boss;
}

export const schemaOf = (version: string): string => `boss_${version.replaceAll('.', '_')}`;
