// Answers each line of prompts.txt, within quotas of requests and of tokens, and adds the answers to answers.jsonl.
// Ctrl-C keeps every answer that was begun. Run it again to go on. docs/recipes/model-batch.md shows how to try it for nothing.
import { appendFileSync, readFileSync } from 'node:fs';
import { createLimiter } from 'flyball';
import OpenAI from 'openai';

const MODEL = process.env.MODEL ?? 'gpt-4o-mini';
const MAX_TOKENS = 500;

// The SDK's own retries would hide refusals from flyball, and spend quota that it does not count.
const openai = new OpenAI({ maxRetries: 0 });
const model = createLimiter({
  mode: 'enforce',
  retry: true,
  timeoutMs: 120_000,
  quotas: [
    { limit: 500, perMs: 60_000, shape: 'bucket' },
    { limit: 200_000, perMs: 60_000, shape: 'bucket', unit: 'tokens' },
  ],
});

// The stream is read inside the task, so the slot is held until it ends.
async function answer(prompt, task) {
  const messages = [{ role: 'user', content: prompt }];
  const stream = await openai.chat.completions.create(
    {
      model: MODEL,
      messages,
      max_completion_tokens: MAX_TOKENS,
      stream: true,
      stream_options: { include_usage: true },
    },
    { signal: task.signal },
  );
  let text = '';
  let finish;
  for await (const { choices, usage } of stream) {
    text += choices[0]?.delta.content ?? '';
    finish ??= choices[0]?.finish_reason;
    if (usage) task.spent({ tokens: usage.total_tokens });
  }
  // A stream that is cut short can end without an error.
  if (!finish) throw new Error('The answer was cut short.');
  return { prompt, text, finish };
}

const linesOf = (file, flag) => readFileSync(file, { encoding: 'utf8', flag }).split(/\r?\n/);
const saved = linesOf('answers.jsonl', 'a+');
// A crash may have left half a line, which must not spoil the next.
if (saved.at(-1) !== '') appendFileSync('answers.jsonl', '\n');
const left = new Set(linesOf('prompts.txt').filter(Boolean));
const total = left.size;
for (const line of saved) {
  try {
    left.delete(JSON.parse(line).prompt);
  } catch {
    // That answer is asked for again.
  }
}

const stop = new AbortController();
process.once('SIGINT', () => stop.abort());

const cost = (prompt) => ({ tokens: Math.ceil(prompt.length / 4) + MAX_TOKENS });
const options = { cost, settle: true, ordered: false, stop: stop.signal };
for await (const result of model.map([...left], answer, options)) {
  if (result.ok) {
    appendFileSync('answers.jsonl', `${JSON.stringify(result.value)}\n`);
    left.delete(result.value.prompt);
  } else console.error(`A prompt failed: ${result.error.message}`);
}
console.log(`Answered ${total - left.size} of ${total} prompts.`);
if (left.size > 0) process.exitCode = 1;
