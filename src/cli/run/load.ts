import { realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { messageOf } from '../../support/errors.ts';

const OWN_MANIFEST = fileURLToPath(new URL('../../../package.json', import.meta.url));

export interface WorkerModule {
  close?: unknown;
  default?: { close?: unknown } | null;
}

/**
 * The CLI of the flyball that the module imports, if that is not this one, as after a global install.
 * Only the module's own copy can see its lanes, so that copy has to do the running.
 */
export function otherCopyFor(module: string): string | undefined {
  let manifest: string;
  try {
    manifest = realpathSync(createRequire(realpathSync(module)).resolve('flyball/package.json'));
  } catch {
    // Loading the module will say what is missing.
    return undefined;
  }
  if (manifest === realpathSync(OWN_MANIFEST)) return undefined;
  const { bin } = createRequire(manifest)(manifest) as { bin: { flyball: string } };
  return pathToFileURL(resolve(dirname(manifest), bin.flyball)).href;
}

export async function loadModule(module: string): Promise<WorkerModule> {
  const path = resolve(module);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error(stats ? 'It is a folder. Name a file in it.' : `There is no file ${path}.`);
  if (!/\.[cm]?ts$/.test(path)) return import(pathToFileURL(path).href);
  const { createJiti } = await import('jiti');
  // Compiled a second time, flyball would be another copy.
  const jiti = createJiti(realpathSync(path), { nativeModules: ['flyball'], tsconfigPaths: true });
  return jiti.import(path);
}

/** The first place in a stack that is the user's own code. */
function placeOf(error: unknown): string | undefined {
  const stack = error instanceof Error ? (error.stack ?? '') : '';
  for (const line of stack.split('\n')) {
    const [, file, row] = /(?:^|\(|at (?:async )?)((?:file:\/\/|[A-Z]:\\|\/).*?):(\d+)(?::\d+)?\)?$/.exec(line) ?? [];
    if (file === undefined) continue;
    const path = file.startsWith('file:') ? fileURLToPath(file) : file;
    const isOurs = /^(dist|src)[\\/]/.test(relative(dirname(OWN_MANIFEST), path));
    if (!isOurs && !path.includes('node_modules')) return `${relative('', path)}:${row}`;
  }
  return undefined;
}

/** Why a module failed, in one line. */
export function causeOf(error: unknown): string {
  // A refused connection to a name with several addresses is an AggregateError with no message.
  const inner: unknown = error instanceof AggregateError && error.message === '' ? error.errors[0] : error;
  const message = messageOf(inner)
    .replace(/\nRequire stack:[^]*/, '')
    .replaceAll(/\s*\n\s*/g, ' ')
    .trim();
  const place = placeOf(error);
  if (place) return `${message} (${place})`;
  // Node keeps the place of a syntax error in an ES module to itself.
  return error instanceof SyntaxError ? `${message} (run the file with node to see where)` : message;
}
