import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/compile.ts';
import { brokenLinks } from '../support/links.ts';

test('every link in the docs leads to a file and a heading', () => {
  expect(brokenLinks(ROOT)).toEqual([]);
});

test('a missing file or heading is found', () => {
  const root = mkdtempSync(join(tmpdir(), 'flyball-links-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  mkdirSync(join(root, 'docs'));
  writeFileSync(join(root, 'docs/page.md'), '# `run()`, twice\n# `run()`, twice\n```\n# Code\n```\n[up](../..)');
  const links = ['docs/page.md#run-twice', 'docs/page.md#run-twice-1', 'docs/page.md#code', 'gone.md'];
  writeFileSync(join(root, 'README.md'), links.map((link) => `[text](${link})`).join('\n'));
  expect(brokenLinks(root)).toEqual(['README.md: docs/page.md#code', 'README.md: gone.md', 'docs/page.md: ../..']);
});
