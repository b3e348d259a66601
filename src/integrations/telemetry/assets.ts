import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname } from 'node:path';

export interface Content {
  readonly type: string;
  readonly body: string | Buffer;
}

const TYPES: Readonly<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
};

let assets: Map<string, Content> | undefined;

/** Requests only ever look up this table, so no path from a client reaches the file system. */
function readAssets(): Map<string, Content> {
  const folder = new URL('./dashboard/', import.meta.url);
  const require = createRequire(import.meta.url);
  const files: [name: string, file: string | URL][] = [
    ...readdirSync(folder).map((name): [string, URL] => [name, new URL(name, folder)]),
    ['uplot.js', require.resolve('uplot/dist/uPlot.iife.min.js')],
    ['uplot.css', require.resolve('uplot/dist/uPlot.min.css')],
  ];
  return new Map(
    files.map(([name, file]) => [
      name === 'index.html' ? '/' : `/assets/${name}`,
      { type: TYPES[extname(name)] ?? 'application/octet-stream', body: readFileSync(file) },
    ]),
  );
}

/** The dashboard's file at a path, if there is one. They are read on first use. */
export function assetAt(path: string): Content | undefined {
  if (path !== '/' && !path.startsWith('/assets/')) return undefined;
  assets ??= readAssets();
  return assets.get(path);
}
