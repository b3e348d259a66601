import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compile, ENTRIES, ROOT } from '../support/compile.ts';

const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).map((path) => `docs/${path}`),
];

/** Each example as a file, with its lines where they are on its page. */
function examplesOn(page) {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return [...text.matchAll(/^ *```(?:js|ts)\n(.*?)^ *```/gms)].map(({ 1: code, index }) => {
    const line = text.slice(0, index).split('\n').length;
    return [`${page.replaceAll('/', '_')}.${line}.ts`, `${'\n'.repeat(line)}${code}\nexport {};`];
  });
}

/** An example may leave out its imports from flyball, and the making of `limiter`. */
async function globals() {
  const lines = ["const limiter: import('flyball').Limiter;"];
  for (const [entry, file] of Object.entries(ENTRIES)) {
    for (const name of Object.keys(await import(file))) lines.push(`const ${name}: typeof import('${entry}').${name};`);
  }
  return `export {}; declare global { ${lines.join('\n')} }`;
}

/** Other names that an example does not define are the reader's own, as are its files, packages and untyped values. */
const READERS_OWN = [/TS(2304|2552|18004):/, /TS2307: Cannot find module '(?!flyball)/, /TS18046: '\w+' is of type/];
const isReadersOwn = (error) => READERS_OWN.some((pattern) => pattern.test(error));

test("the docs' examples compile under strict", async () => {
  const files = Object.fromEntries(PAGES.filter((page) => page.endsWith('.md')).flatMap(examplesOn));
  const wrong = "createLimiter({ classify: (result) => result.ok && result.value.busy ? 'throttled' : undefined });";
  // The examples are JavaScript, so their own functions have no annotations.
  const options = { noImplicitAny: false, experimentalDecorators: true };
  const errors = compile({ ...files, 'wrong.ts': wrong, 'globals.ts': await globals() }, options);
  expect(Object.keys(files).length).toBeGreaterThan(20);
  expect(errors.filter((error) => !isReadersOwn(error))).toEqual([expect.stringMatching(/^wrong\.ts.*unknown/)]);
});
