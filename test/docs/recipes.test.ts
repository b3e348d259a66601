// Runs the recipes' own code blocks, with the names that they leave to the reader filled in.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { ENTRIES, ROOT } from '../support/compile.ts';

const blocksOn = (page) =>
  [...readFileSync(join(ROOT, 'docs/recipes', page), 'utf8').matchAll(/^```js\n(.*?)^```/gms)].map(([, code]) => code);

const LIMITER = `const limiter = (await import(${JSON.stringify(ENTRIES.flyball)})).createLimiter({ mode: 'enforce' });`;
const ENRICH = 'const enrich = (item) => new Promise((resolve) => setImmediate(resolve, `${item}!`));';

async function run(program, files = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'flyball-recipe-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [name, text] of Object.entries({ ...files, 'main.mjs': program })) writeFileSync(join(cwd, name), text);
  const tsx = `--import=${join(ROOT, 'node_modules/tsx/dist/loader.mjs')}`;
  const { stdout } = await promisify(execFile)(process.execPath, [tsx, 'main.mjs'], { cwd });
  return { stdout, read: (name) => readFileSync(join(cwd, name), 'utf8') };
}

test('the pipeline keeps every line, in order', async () => {
  const lines = Array.from({ length: 20_000 }, (_, index) => index);
  const { read } = await run(`${LIMITER}${ENRICH}${blocksOn('streams.md')[0]}`, { 'in.jsonl': lines.join('\n') });
  expect(read('out.jsonl')).toBe(lines.map((line) => `${line}!\n`).join(''));
});

test('the web stream keeps every record, in order', async () => {
  const ends =
    'const records = ReadableStream.from([1, 2, 3]), destination = new WritableStream({ write: (it) => console.log(it) });';
  expect((await run(`${LIMITER}${ENRICH}${ends}${blocksOn('streams.md')[1]}`)).stdout).toBe('1!\n2!\n3!\n');
});
