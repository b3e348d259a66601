import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { NPM_FLAGS, run } from './project.ts';

const CHECKOUT = join(import.meta.dirname, '../..');

/** Copies the checkout as it stands, committed or not, into a repository of its own. */
async function copyCheckout(clone) {
  const files = await run(CHECKOUT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0')) {
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(clone, file));
  }
  const settings = ['user.name=test', 'user.email=test@localhost', 'commit.gpgsign=false'].flatMap((each) => [
    '-c',
    each,
  ]);
  await run(clone, 'git', 'init', '--quiet');
  await run(clone, 'git', 'add', '--all');
  await run(clone, 'git', ...settings, 'commit', '--quiet', '--message', 'Copy the checkout');
}

/** Installs and packs in a temporary folder, so that the checkout's node_modules and dist are never touched. */
export default async function setup({ provide }) {
  const scratch = mkdtempSync(join(tmpdir(), 'flyball-package-'));
  const remove = () => rmSync(scratch, { recursive: true, force: true });
  const clone = join(scratch, 'clone');
  try {
    await copyCheckout(clone);
    await run(clone, 'npm', 'ci', ...NPM_FLAGS);
    await run(clone, 'npm', 'pack', '--pack-destination', scratch);
  } catch (error) {
    remove();
    throw error;
  }
  const tarball = readdirSync(scratch).find((name) => name.endsWith('.tgz'));
  provide('package', { scratch, clone, tarball: join(scratch, tarball) });
  return remove;
}
