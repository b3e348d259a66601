export type { PgBossHandler, PgBossJob, PgBossOptions } from './options.ts';
export { workPgBoss } from './work.ts';
