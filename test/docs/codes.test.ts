import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/compile.ts';

const textOf = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => readFileSync(join(ROOT, folder, name), 'utf8'))
    .join('\n');

test('the docs name every code in the source', () => {
  const docs = textOf('docs', '.md');
  const codes = new Set(textOf('src', '.ts').match(/(?<='FLYBALL_)\w+/g));
  expect(codes.size).toBeGreaterThan(50);
  // The tables of warnings leave out the prefix.
  expect([...codes].filter((code) => !new RegExp(`\`(FLYBALL_)?${code}\``).test(docs))).toEqual([]);
});
