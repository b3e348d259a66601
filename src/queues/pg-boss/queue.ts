// All that flyball knows of pg-boss's SQL and tables is in this file.
import type { Clock } from '../../support/clock.ts';
import { FlyballError } from '../../support/errors.ts';
import type { PgBossJob } from './options.ts';

interface Db {
  executeSql(text: string, values?: unknown[]): Promise<{ rows: unknown[] } | undefined>;
}

/** A started `PgBoss` of version 10, 11 or 12. */
export interface Boss {
  fetch(name: string, options: never): Promise<unknown[]>;
  complete(...args: never[]): Promise<unknown>;
  fail(...args: never[]): Promise<unknown>;
  stop(options?: never): Promise<unknown>;
}

/** Its types differ between releases, and some leave out `getDb`. */
interface Methods {
  getDb(): Db;
  fetch(name: string, options: object): Promise<PgBossJob[]>;
  complete(name: string, jobs: unknown[], output: unknown, options?: object): Promise<unknown>;
  fail(name: string, jobs: unknown[], output: unknown, options?: object): Promise<unknown>;
  touch(name: string, jobs: unknown[], options?: object): Promise<unknown>;
}

/** Jobs of one fetch, which therefore have one `startedOn`. */
export type Batch = readonly [PgBossJob, ...PgBossJob[]] & { readonly fetchedAt?: number };

/** Counting further would cost the database more than the figure is worth. */
const MOST_COUNTED = 10_000;
/** A queue's policy allows no further job in that state. */
const UNIQUE_VIOLATION = '23505';
/** A boss keeps its schema and tables to itself, so the table is read from the statement that claims jobs. */
const CLAIMED_TABLE = /\bUPDATE\s+(\S+)\s+j\s+SET\b/;
/** How that statement picks waiting jobs. */
const WAITING = /(?<=\s|\bj\.)state < 'active'/;
/** How pg-boss's statements name the jobs to settle. */
const IDS = '$2::uuid[]';
const UNKNOWN_STATEMENT = new Error('This statement cannot be limited to one attempt.');

/** What `fetch` may pick, in place of that condition. */
export const PICK = {
  any: "state < 'active'",
  neverRun: "state < 'retry'",
  notStartedFor: (ms: number): string =>
    `state < 'active' AND (started_on IS NULL OR started_on <= now() - ${ms} * interval '1 ms')`,
};

const isConflict = (error: unknown): boolean => Object(error).code === UNIQUE_VIOLATION;

/** Picks the attempt that began at a given time, which a `Date` holds only to the ms. */
const sameAttempt = (parameter: number): string =>
  `name = $1 AND id = ANY(${IDS}) AND state = 'active'
   AND started_on BETWEEN $${parameter}::timestamptz - interval '1 ms' AND $${parameter}::timestamptz + interval '1 ms'`;

/** One queue of a boss. Whatever is said of a job reaches only the attempt that was fetched here. */
export class Queue {
  /** When a job was last failed here. */
  failedAt = -Infinity;
  readonly #boss: Methods;
  readonly #name: string;
  readonly #clock: Clock;
  #table: string | undefined = undefined;

  constructor(boss: Boss, name: string, clock: Clock) {
    this.#boss = boss as unknown as Methods;
    this.#name = name;
    this.#clock = clock;
  }

  /** Versions 10 and 11 answer a database's error with no jobs, so the error is caught on its way there. */
  async fetch(batchSize: number, options: object, pick: string, mayRepeat = true): Promise<PgBossJob[]> {
    const errors: unknown[] = [];
    let statements = 0;
    const executeSql: Db['executeSql'] = async (text, values) => {
      statements++;
      try {
        this.#table = CLAIMED_TABLE.exec(text)?.[1] ?? this.#table;
        if (this.#table !== undefined) return await this.#query(text.replace(WAITING, pick), values);
        throw new FlyballError('FLYBALL_PG_BOSS_RELEASE', 'This release of pg-boss fetches in an unknown way.');
      } catch (error) {
        errors.push(error);
        throw error;
      }
    };
    const jobs = await this.#boss.fetch(this.#name, {
      ...options,
      batchSize,
      includeMetadata: true,
      db: { executeSql },
    });
    if (jobs.length > 0) return jobs;
    if (errors.length > 0 && !isConflict(errors[0])) throw errors[0];
    // It crossed another fetch on one singleton key or group, while others may be free.
    const isCrossed = errors.length > 0 || statements > 1;
    return isCrossed && mayRepeat ? this.fetch(batchSize, options, pick, false) : [];
  }

  complete(batch: Batch, output: unknown): Promise<unknown> {
    return this.#forAttempt(batch, (jobs, options) => this.#boss.complete(this.#name, jobs, output, options));
  }

  fail(batch: Batch, error: unknown): Promise<unknown> {
    this.failedAt = this.#clock.now();
    return this.#forAttempt(batch, (jobs, options) => this.#boss.fail(this.#name, jobs, error, options));
  }

  async failForGood(batch: Batch, output: unknown): Promise<unknown> {
    const text = `UPDATE ${this.#table} SET retry_limit = retry_count WHERE ${sameAttempt(3)}`;
    await this.#query(text, [this.#name, batch.map(({ id }) => id), batch[0].startedOn]);
    return this.fail(batch, output);
  }

  /** Says whether any of the jobs is still ours. */
  async touch(batch: Batch): Promise<boolean> {
    const answer = await this.#forAttempt(batch, (jobs, options) => this.#boss.touch(this.#name, jobs, options));
    return Object(answer).affected !== 0;
  }

  /** A fetch counts a retry only if `started_on` is set, so this uses no attempt. False if the queue's policy forbids it. */
  async putBack(batch: Batch, delayMs: number): Promise<boolean> {
    const text = `UPDATE ${this.#table} SET state = 'retry', started_on = NULL,
      start_after = CASE WHEN $4::float8 > 0 THEN now() + $4::float8 * interval '1 ms' ELSE start_after END
      WHERE ${sameAttempt(3)}`;
    try {
      await this.#query(text, [this.#name, batch.map(({ id }) => id), batch[0].startedOn, delayMs]);
      return true;
    } catch (error) {
      if (isConflict(error)) return false;
      throw error;
    }
  }

  /** pg-boss's own counts are cached, or include jobs that are not due. */
  async countDue(): Promise<number> {
    if (this.#table === undefined) return 0;
    const due = `SELECT FROM ${this.#table} WHERE name = $1 AND state < 'active' AND start_after <= now()`;
    const { rows } = await this.#query(`SELECT count(*) FROM (${due} LIMIT ${MOST_COUNTED}) due`, [this.#name]);
    return Number(Object(rows[0]).count);
  }

  /** pg-boss settles a job by its id, whichever attempt holds it. This narrows the ids within the same statement. */
  async #forAttempt(batch: Batch, call: (jobs: unknown[], options?: object) => Promise<unknown>): Promise<unknown> {
    const executeSql: Db['executeSql'] = async (text, values = []) => {
      if (!/^\s*WITH\b/.test(text) || !text.includes(IDS)) throw UNKNOWN_STATEMENT;
      const ours = `ARRAY(SELECT id FROM ${this.#table} WHERE ${sameAttempt(values.length + 1)} FOR UPDATE)`;
      return this.#query(text.split(IDS).join(ours), [...values, batch[0].startedOn]);
    };
    const ids = batch.map(({ id }) => id);
    return call(ids, { db: { executeSql } }).catch((error: unknown) => {
      // Late releases of 12 tell attempts apart by themselves, when given whole jobs.
      if (error === UNKNOWN_STATEMENT) return call([...batch]);
      throw error;
    });
  }

  async #query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }> {
    const result = await this.#boss.getDb().executeSql(text, values);
    if (result !== undefined) return result;
    throw new FlyballError('FLYBALL_PG_BOSS_STOPPED', 'pg-boss is not connected. Call boss.start() first.');
  }
}
