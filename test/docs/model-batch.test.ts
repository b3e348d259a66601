import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { server, url } from '../../examples/model-mock.js';
import { buildPackage, createProject, removePackage } from '../cli/project.ts';

const byText = (one, other) => one.localeCompare(other);

test('the model batch pays for no answer twice, through Ctrl-C, a torn line and a cut stream', async () => {
  const built = buildPackage();
  onTestFinished(() => {
    server.close();
    removePackage(built);
  });
  const prompts = Array.from({ length: 120 }, (_, index) => `prompt ${index}`);
  const files = {
    'prompts.txt': prompts.join('\n'),
    'main.js': readFileSync(new URL('../../examples/model-batch.js', import.meta.url)),
    'mock.js': `Object.assign(process.env, { OPENAI_BASE_URL: '${url}', OPENAI_API_KEY: 'made-up' });`,
  };
  const { folder, node } = createProject(built, files, { linked: true });
  const start = () => node('--import=./mock.js', 'main.js');
  const file = join(folder, 'answers.jsonl');
  const answers = () =>
    readFileSync(file, 'utf8')
      .match(/^\{.*\}$/gm)
      .map((line) => JSON.parse(line));

  const [first, paid] = [start(), []];
  server.on('prompt', (prompt, response) => {
    if (paid.push(prompt) === 40) first.child.kill('SIGINT');
    if (paid.length === 100) response.end('data: {"choices":[{"delta":{"content":"An "}}]}\n\n');
  });
  expect((await first.exited).code).toBe(1);
  expect(paid.length).toBeLessThan(100);
  expect(
    answers()
      .map(({ prompt }) => prompt)
      .sort(byText),
  ).toEqual(paid.toSorted(byText));

  appendFileSync(file, '{"prompt":"prompt 119","te');
  expect(await start().exited).toMatchObject({ code: 1, stderr: expect.stringContaining('cut short') });
  expect(await start().exited).toMatchObject({ code: 0, stdout: 'Answered 120 of 120 prompts.\n' });
  expect(
    answers()
      .map(({ text }) => text)
      .sort(byText),
  ).toEqual(prompts.map((prompt) => `An answer to ${prompt}`).sort(byText));
  // Only the stream that was cut is asked for again.
  expect(paid).toHaveLength(121);
});
