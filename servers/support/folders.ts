import { chownSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { User } from './child.ts';

/** A folder outside the checkout that outlives the run. `FLYBALL_CACHE` moves it. */
export function cacheFolder(name: string): string {
  const userCache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
  const folder = join(process.env.FLYBALL_CACHE ?? join(userCache, 'flyball'), name);
  mkdirSync(folder, { recursive: true });
  return folder;
}

type Fill = (folder: string) => Promise<unknown>;
/** Tests that run side by side ask for the same folder, and a second fill would remove the first one's. */
const fills = new Map<string, Promise<string>>();

/** A cache folder that `fill` fills once. An interrupted fill starts again from nothing. */
export function cachedFolder(name: string, fill: Fill): Promise<string> {
  if (!fills.has(name)) fills.set(name, fillIfIncomplete(name, fill));
  return fills.get(name)!;
}

async function fillIfIncomplete(name: string, fill: Fill): Promise<string> {
  const folder = cacheFolder(name);
  const marker = `${folder}.complete`;
  if (!existsSync(marker)) {
    removeFolder(folder);
    await fill(cacheFolder(name));
    writeFileSync(marker, '');
  }
  return folder;
}

const temporary = new Set<string>();
process.once('exit', () => temporary.forEach(removeFolder));

/** A new empty folder, removed when this process exits if not before. */
export function tempFolder(name: string, owner?: User): string {
  const folder = mkdtempSync(join(tmpdir(), `flyball-${name}-`));
  temporary.add(folder);
  if (owner) chownSync(folder, owner.uid, owner.gid);
  return folder;
}

export function removeFolder(folder: string): void {
  temporary.delete(folder);
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
