// Streams 150 answers from a model, within its quotas of requests and of tokens.
// Run it after `npm ci`: node examples/model-batch.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'flyball';

// A real quota is for a minute. This one is for a second, so that the example ends soon.
const QUOTA = { requests: 60, tokens: 20_000, perMs: 1000 };
const MAX_TOKENS = 500;
const countTokens = (text) => Math.ceil(text.length / 4);

// A stand-in for the model. It streams lines of JSON, and the last one says how many tokens were used.
let uses = [];
let refused = 0;
async function respond(request, response) {
  const { prompt, maxTokens } = await json(request);
  uses = uses.filter(({ at }) => at > performance.now() - QUOTA.perMs);
  const use = { at: performance.now(), tokens: countTokens(prompt) + maxTokens };
  if (uses.length >= QUOTA.requests || uses.reduce((sum, { tokens }) => sum + tokens, use.tokens) > QUOTA.tokens) {
    refused++;
    return void response.writeHead(429, { 'retry-after-ms': '200' }).end();
  }
  uses.push(use);
  const words = 1 + (prompt.length % 7);
  for (let word = 0; word < words; word++) response.write(`${JSON.stringify({ text: await sleep(20, 'word ') })}\n`);
  use.tokens = countTokens(prompt) + 60 * words;
  response.end(`${JSON.stringify({ totalTokens: use.tokens })}\n`);
}
const server = createServer((request, response) => void respond(request, response));
await once(server.listen(0, '127.0.0.1'), 'listening');

// A stand-in for its SDK. With a real one, turn its own retries off, as in `new OpenAI({ maxRetries: 0 })`.
// They would hide refusals from flyball, and spend quota that it does not count.
async function* complete(body, signal) {
  const url = `http://127.0.0.1:${server.address().port}`;
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(body), signal });
  const { ok, status, headers } = response;
  if (!ok) throw Object.assign(new Error(`status ${status}`), { status, headers });
  let rest = '';
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

// The server counts a call a little after it starts, so the spans are a little longer than its own.
const perMs = QUOTA.perMs + 250;
const model = createLimiter({
  mode: 'enforce',
  retry: true,
  timeoutMs: 60_000,
  quotas: [
    { limit: QUOTA.requests, perMs },
    { limit: QUOTA.tokens, perMs, unit: 'tokens' },
  ],
});

// The stream is read inside the task, so the slot is held until it ends.
async function answer(prompt, task) {
  let text = '';
  for await (const event of complete({ prompt, maxTokens: MAX_TOKENS }, task.signal)) {
    text += event.text ?? '';
    if (event.totalTokens) task.spent({ tokens: event.totalTokens });
  }
  return text;
}

const prompts = Array.from({ length: 150 }, (_, index) => `Summarise this: ${'text '.repeat(100 + index)}`);
const cost = (prompt) => ({ tokens: countTokens(prompt) + MAX_TOKENS });

let answered = 0;
for await (const { ok, error, index } of model.map(prompts, answer, { cost, settle: true })) {
  if (!ok) console.error(`Prompt ${index} failed: ${error.message}`);
  else if (++answered % 30 === 0) console.log(`${answered} answered. ${model.snapshot().reason}`);
}
console.log(`Answered ${answered} of ${prompts.length} prompts, with ${refused} refusals.`);
server.close();
