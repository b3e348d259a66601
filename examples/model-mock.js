// A stand-in for OpenAI's streamed chat completions, for trying model-batch.js. It refuses more than 12 calls at once.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

let running = 0;

async function respond(request, response) {
  const prompt = (await json(request)).messages[0].content;
  if (running >= 12) return void response.writeHead(429, { 'retry-after-ms': '100' }).end();
  running++;
  server.emit('prompt', prompt, response);
  const send = (chunk) => response.writableEnded || response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  for (const content of ['An ', 'answer ', 'to ', prompt])
    send({ choices: [{ delta: { content: await sleep(30, content) } }] });
  send({ choices: [{ delta: {}, finish_reason: 'stop' }] });
  send({ choices: [], usage: { total_tokens: Math.ceil(prompt.length / 2) + 3 } });
  if (!response.writableEnded) response.end('data: [DONE]\n\n');
  running--;
}

export const server = createServer((request, response) => void respond(request, response));
await once(server.listen(0, '127.0.0.1'), 'listening');
export const url = `http://127.0.0.1:${server.address().port}/v1`;
console.log(`export OPENAI_BASE_URL=${url} OPENAI_API_KEY=made-up`);
