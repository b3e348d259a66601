import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';

/** In a Metadata answer, where the count of brokers and the first one's host are, and what follows its port. */
const [COUNT_AT, HOST_AT, AFTER_PORT] = [13, 19, 2];

function hostAndPort(host, port) {
  const bytes = Buffer.from(`${host}    `);
  bytes.writeInt32BE(port, host.length);
  return bytes;
}

/** Stands in front of one broker. With `hidesBrokers`, its next Metadata answer names none, as a fenced broker's does. */
export async function startFront(address) {
  const [host, port] = address.split(':');
  const server = createServer((client) => pipeline(client, connect(port, host), rewrite, client, () => {}));
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => void server.close());
  const [real, own] = [hostAndPort(host, Number(port)), hostAndPort(host, server.address().port)];
  const front = { address: `${host}:${server.address().port}`, hidesBrokers: false };

  function edit(answer) {
    const at = answer.indexOf(real);
    if (at >= 0) own.copy(answer, at);
    if (at !== HOST_AT || !front.hidesBrokers) return answer;
    front.hidesBrokers = false;
    const none = Buffer.concat([
      answer.subarray(0, COUNT_AT),
      Buffer.of(1),
      answer.subarray(at + real.length + AFTER_PORT),
    ]);
    none.writeInt32BE(none.length - 4);
    return none;
  }

  async function* rewrite(chunks) {
    let rest = Buffer.alloc(0);
    for await (const chunk of chunks) {
      rest = Buffer.concat([rest, chunk]);
      while (rest.length >= 4 && rest.length >= 4 + rest.readInt32BE()) {
        const length = 4 + rest.readInt32BE();
        yield edit(rest.subarray(0, length));
        rest = rest.subarray(length);
      }
    }
  }

  return front;
}
