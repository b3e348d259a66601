// The clients, servers and rivals that flyball/http is run with. They are too heavy for devDependencies.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npmPackages } from './support/index.ts';

const PACKAGES = [
  '@anthropic-ai/sdk@1.25.0',
  '@fastify/under-pressure@9.2.0',
  '@fastify/websocket@11.3.8',
  '@octokit/core@7.0.8',
  'bottleneck@2.19.5',
  'express@5.3.0',
  'fastify@5.12.10',
  'openai@6.49.0',
  'undici6@npm:undici@6.29.2',
  'undici8@npm:undici@8.14.1',
];

export const httpModules: string = join(await npmPackages('http', PACKAGES), 'node_modules');

const loader = join(httpModules, 'load.mjs');
writeFileSync(loader, 'export const load = (name) => import(name);');
// oxlint-disable-next-line typescript/no-explicit-any -- their types are not installed where the compiler looks
export const { load }: { load: (name: string) => Promise<any> } = await import(loader);
