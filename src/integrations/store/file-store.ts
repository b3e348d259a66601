// The file is a stored format: { "flyball": 1, "lanes": { NAME: what learned() returned } }.
import { randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isNewer, type LearnedState, LIFE_MS, type Store } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';

const VERSION = 1;
/** Past this many lanes, those that were saved longest ago are dropped. */
const MOST_LANES = 1000;

type Lanes = Map<string, LearnedState>;

/** A save takes milliseconds, so an older lock was left by a process that died. */
const LOCK = { staleMs: 2000, pauseMs: 2, tries: 2500 };

/** What a crash can leave of our file: its start, or nothing but zeros. */
const isRemnant = (text: string): boolean =>
  /^\s*\{\s*"flyball"\s*:\s*1\s*,/.test(text) || '{"flyball":1,'.startsWith(text.replaceAll('\0', ''));

/** A file of ours that cannot be read, and so may be replaced. */
class DamagedFileError extends Error {}

function parse(text: string, path: string): Lanes {
  let content: { flyball?: unknown; lanes?: unknown } = {};
  try {
    content = Object(JSON.parse(text.replace(/^\uFEFF/, '')));
  } catch {
    if (isRemnant(text)) throw new DamagedFileError(`${path} is damaged. The next save replaces it.`);
  }
  const { flyball: version, lanes } = content;
  if (typeof version !== 'number') throw new Error(`${path} is not flyball's, so it is left alone. Give another path.`);
  if (version > VERSION) throw new Error(`${path} is of version ${version}, so it is left alone. Upgrade flyball.`);
  if (Object(lanes) !== lanes) throw new DamagedFileError(`${path} has no lanes. The next save replaces it.`);
  return new Map(Object.entries(lanes as Record<string, LearnedState>));
}

function read(path: string): Lanes {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats === undefined) return new Map();
  if (!stats.isFile()) throw new Error(`${path} is not a file. Give another path.`);
  return parse(readFileSync(path, 'utf8'), path);
}

const modeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.mode;

/** What is damaged is kept beside the new file. */
function readToReplace(path: string): Lanes {
  const mode = modeOf(path);
  if (mode !== undefined && (mode & 0o222) === 0) throw new Error(`${path} is read-only.`);
  try {
    return read(path);
  } catch (error) {
    if (!(error instanceof DamagedFileError)) throw error;
    renameSync(path, `${path}.damaged`);
    return new Map();
  }
}

/** A reader sees the old file or the new one, whole. */
function replace(path: string, text: string): void {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, text, { mode: modeOf(path) });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Keeps other processes from saving between our read and our write. */
function lock(path: string): void {
  for (let tries = 0; ; tries++) {
    try {
      return writeFileSync(path, '', { flag: 'wx' });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST' || tries === LOCK.tries) throw error;
    }
    const held = statSync(path, { throwIfNoEntry: false });
    if (held && Math.abs(Date.now() - held.mtimeMs) > LOCK.staleMs) rmSync(path, { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK.pauseMs);
  }
}

function merge(lanes: Lanes, changed: ReadonlyMap<string, LearnedState>): Lanes {
  for (const [name, state] of changed) if (!isNewer(lanes.get(name))) lanes.set(name, state);
  const latestAt = Math.max(...[...changed.values()].map(({ at }) => at));
  const atOf = (state: unknown): number => (isNewer(state) ? latestAt : Object(state).at);
  const alive = [...lanes].filter(([, state]) => latestAt - atOf(state) < LIFE_MS);
  return new Map(alive.toSorted(([, a], [, b]) => atOf(b) - atOf(a)).slice(0, MOST_LANES));
}

/** Keeps what lanes learn in one JSON file. It writes synchronously, so that an exit never cuts a save short. */
export function fileStore(file: string | URL): Store {
  const given = file instanceof URL ? fileURLToPath(file) : file;
  check.checkValue('fileStore: the path', given, check.text);
  const path = resolve(given);
  let known: Lanes | undefined;
  return {
    load: (lane) => (known ??= read(path)).get(lane),
    save(changed) {
      const target = existsSync(path) ? realpathSync(path) : path;
      const lockPath = `${target}.flyball-lock`;
      mkdirSync(dirname(target), { recursive: true });
      lock(lockPath);
      try {
        // Read anew, since another process may have saved its own lanes.
        known = merge(readToReplace(target), changed);
        replace(target, `${JSON.stringify({ flyball: VERSION, lanes: Object.fromEntries(known) })}\n`);
      } finally {
        rmSync(lockPath, { force: true });
      }
    },
  };
}
