import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { createProject, TSC } from '../cli/project.ts';

/** Type-checks and compiles application.ts against the built package, and starts it. */
export async function startApplication(built, { legacy, type, modules, flags = [] }) {
  const compilerOptions = {
    target: 'es2023',
    module: 'nodenext',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    experimentalDecorators: legacy,
    emitDecoratorMetadata: legacy,
  };
  const files = {
    'package.json': JSON.stringify({ type }),
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'application.ts': readFileSync(new URL('application.ts', import.meta.url), 'utf8'),
  };
  const { node } = createProject(built, files, { modules });
  expect(await node(TSC).exited).toMatchObject({ code: 0, stdout: '' });
  return node('application.js', ...flags);
}

/** The job must start after every client has opened, and end before any closes. */
export async function expectOrderlyLife(application) {
  const { lanes } = await application.logged('ready');
  expect(lanes).toContainEqual(expect.objectContaining({ name: 'Mailer.send', mode: 'enforce', limit: 5 }));
  await application.printed('letter started');
  application.child.kill('SIGTERM');
  const { stdout, stderr } = await application.exited;
  const steps = stdout.match(/(?<=^step: \w+ )\w+/gm);
  expect(steps).toEqual(['open', 'open', 'open', 'started', 'reported', 'closed', 'closed', 'closed']);
  expect(stderr).toBe('');
}
