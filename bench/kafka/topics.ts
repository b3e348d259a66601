import { createTopic, type Message, produce } from '../../servers/kafka.ts';

const KEYS = 1000;

export const randomKey = (): string => `key-${Math.floor(Math.random() * KEYS)}`;

/** A topic of one partition. */
export async function filledTopic(address: string, records: number, valueBytes: number): Promise<string> {
  const topic = await createTopic(address);
  const value = Buffer.alloc(valueBytes, 'x');
  await produce(
    address,
    topic,
    Array.from({ length: records }, (): Message => ({ key: randomKey(), value })),
  );
  return topic;
}
