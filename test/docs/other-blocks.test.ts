// The code blocks that examples.test.ts does not compile.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { faultIn } from '../../src/core/learned.ts';
import { decodeMetadata } from '../../src/feeders/stream/metadata.ts';
import { loadConfig } from '../../src/integrations/config/index.ts';
import { fileStore } from '../../src/integrations/store/index.ts';
import { ROOT } from '../support/compile.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);

const BLOCKS = ['README.md', 'CONTRIBUTING.md', ...filesIn('docs', '.md')].flatMap((page) =>
  [...read(page).matchAll(/^ *```(\w*)\n(.*?)^ *```/gms)].map(([, language, code]) => ({ page, language, code })),
);

function saved(text) {
  const folder = mkdtempSync(join(tmpdir(), 'flyball-block-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'block'), text);
  return join(folder, 'block');
}

const CHECKS = {
  ini(code) {
    expect(() => loadConfig(saved(code))).not.toThrow();
  },

  /** A state file, or what one lane has learned. */
  async json(code) {
    const value = JSON.parse(code);
    const learned = value.lanes ? await fileStore(saved(code)).load(Object.keys(value.lanes)[0]) : value;
    expect(faultIn(learned)).toBeUndefined();
  },

  /** The scripts, files and flags that the commands name exist. */
  sh(code) {
    const { scripts, version } = JSON.parse(read('package.json'));
    const cli = filesIn('src/cli', '.ts').map(read).join('\n');
    const named = (pattern) => code.match(pattern) ?? [];
    expect([
      ...named(/(?<=npm run )[\w:]+/g).filter((script) => !(script in scripts)),
      ...named(/\b(examples|test|bench)\/[\w/.-]+/g).filter((path) => !existsSync(join(ROOT, path))),
      ...named(/(?<=npx flyball .*)--[a-z-]+/g).filter((flag) => !cli.includes(flag)),
      ...named(/flyball-.*\.tgz/g).filter((tarball) => tarball !== `flyball-${version}.tgz`),
    ]).toEqual([]);
  },

  /** Kafka's commit metadata, with the meaning that its page gives it. */
  text(code) {
    const { finished } = decodeMetadata({ topic: 'orders', partition: 3, offset: 100, metadata: code.trim() });
    expect(finished.flat()).toEqual([101, 1101, 1103, 1104]);
  },

  /** The rule for prometheus-adapter serves the metric that the shipped manifest asks for. */
  yaml(code) {
    expect(read('monitoring/hpa.yml')).toContain(`name: ${/seriesQuery: (\w+)/.exec(code)[1]}\n`);
  },
};

test('every block is in a language that is checked', () => {
  const checked = new Set(['js', 'ts', ...Object.keys(CHECKS)]);
  expect(BLOCKS.filter(({ language }) => !checked.has(language))).toEqual([]);
});

const OTHERS = BLOCKS.filter(({ language }) => language in CHECKS);

test.each(OTHERS)('the $language block in $page', async ({ language, code }) => {
  await CHECKS[language](code);
});
