import type { Batch } from 'kafkajs';
import type { LogRecord } from '../../feeders/stream/log.ts';

const copy = (bytes: Buffer | null): Buffer | null => bytes && Buffer.from(bytes);

/** kafkajs's buffers are slices of the whole fetch, all of which one waiting record would keep in memory. */
export function recordsOf({ topic, partition, messages }: Batch): LogRecord[] {
  return messages.map(({ offset, key, value, timestamp, headers: given }) => {
    const headers = { ...(given as LogRecord['headers']) };
    for (const name in headers) {
      const header = headers[name] ?? null;
      headers[name] = Array.isArray(header) ? header.map((one) => copy(one) as Buffer) : copy(header);
    }
    return {
      topic,
      partition,
      offset: Number(offset),
      key: copy(key),
      value: copy(value),
      timestamp: Number(timestamp),
      headers,
    };
  });
}
