import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const fixture = (name) => new URL(`fixtures/${name}.ini`, import.meta.url);
export const MINIMAL = readFileSync(fixture('v1-minimal'), 'utf8');

export function fileOf(content) {
  const folder = mkdtempSync(join(tmpdir(), 'flyball-config-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'app.ini'), content);
  return join(folder, 'app.ini');
}
