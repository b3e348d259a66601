import { type LogRecord, type LogSink, nameOf, type PartitionId } from '../../feeders/stream/log.ts';
import { type Flow, type Stalls, StallWatch } from './confluent-stalls.ts';
import type { ConfluentConsumer, ConfluentError, ConfluentMessage, Position } from './confluent-types.ts';
import { areAllPaused, type ClientWaits } from './client-waits.ts';
import type { Config } from './subscription.ts';

const POLL_MS = 100;
/**
 * A real pause throws away what librdkafka has read ahead, and if it paused everything, a resume takes it up to a
 * second. So a full buffer is first polled for single records, with rests between, and paused only if it stays full.
 */
const REST_MS = 250;
const MOST_RESTS = 16;
const POLL_BYTES = 2 ** 20;
const MOST_PER_POLL = 1000;

/** Bad message, bad compression, not implemented: going on would pass over records. Then: fatal, no offset to reset to. */
const FATAL_CODES = new Set([-199, -198, -170, -150, -140]);

export const isFatal = (error: ConfluentError): boolean => error.isFatal === true || FATAL_CODES.has(error.code);

export function report(sink: LogSink, error: ConfluentError): void {
  if (isFatal(error)) sink.fail(error);
  else sink.trouble(error);
}

/**
 * A poll drops an error that follows one of its records. Most come again, since the fetch is repeated. A failed checksum
 * and an offset that may not be reset do not, so a consumer that asks to hear of those polls for one record at a time.
 */
const reportsOnlyOnce = (config: Config): boolean =>
  String(config['check.crcs']) === 'true' || config['auto.offset.reset'] === 'error';

const NO_HEADERS: LogRecord['headers'] = Object.freeze({});

function joinHeaders(list: readonly Record<string, Buffer>[]): LogRecord['headers'] {
  const headers = new Map<string, Buffer | Buffer[]>();
  for (const [name, value] of list.flatMap((header) => Object.entries(header))) {
    const earlier = headers.get(name);
    headers.set(name, earlier === undefined ? value : [earlier, value].flat());
  }
  return Object.fromEntries(headers);
}

function toRecord({ topic, partition, offset, key, value, timestamp, headers }: ConfluentMessage): LogRecord {
  return { topic, partition, offset, key, value, timestamp, headers: headers ? joinHeaders(headers) : NO_HEADERS };
}

/**
 * Polls without end, paused or not, since polls also serve the rebalance and commit callbacks. A poll runs on another
 * thread, so assignments and pauses change only between two of them: otherwise its records could belong to either side.
 */
export class ConfluentPoller {
  /** While the group waits for us, librdkafka fetches nothing. */
  isRebalancing = false;
  readonly #consumer: ConfluentConsumer;
  readonly #waits: ClientWaits;
  readonly #flows = new Map<string, Flow>();
  readonly #stalls: StallWatch;
  readonly #ends: Position[] = [];
  /** Defined while a poll is under way. */
  #afterPoll: (() => void)[] | undefined = undefined;
  readonly #mostPerPoll: number;
  #count = 1;
  #mayHaveLostError = false;

  constructor(consumer: ConfluentConsumer, waits: ClientWaits, config: Config, stalls: Stalls) {
    this.#stalls = new StallWatch(consumer, this.#flows, waits.clock, stalls);
    this.#mostPerPoll = reportsOnlyOnce(config) ? 1 : MOST_PER_POLL;
    this.#consumer = consumer;
    this.#waits = waits;
    consumer.setDefaultConsumeTimeout(POLL_MS);
    consumer.setDefaultIsTimeoutOnlyForFirstMessage(true);
    consumer.on('partition.eof', (end) => this.#ends.push(end));
  }

  get ids(): PartitionId[] {
    return Array.from(this.#flows.values(), ({ id }) => id);
  }

  async run(): Promise<void> {
    for (let rests = 0; !this.#waits.closed; ) {
      rests = areAllPaused(this.#flows) ? rests + 1 : 0;
      const resting = rests > 0 && rests < Math.min(MOST_RESTS, this.#count);
      if (!resting) this.#applyPauses();
      const asked = resting ? 1 : this.#count;
      const { error, count } = await this.#poll(asked);
      this.#checkForLostError(count, asked);
      if (!this.#waits.closed) this.#stalls.polled(count < asked, this.isRebalancing);
      if (error) report(this.#waits.sink, error);
      if (error || (count > 0 && areAllPaused(this.#flows))) await this.#waits.rest(REST_MS);
    }
  }

  /** After `run` has ended: lets the client call back with what it has to tell. */
  async serve(): Promise<void> {
    this.#applyPauses();
    await this.#poll(MOST_PER_POLL);
  }

  betweenPolls(step: () => void): Promise<void> {
    const run = async (): Promise<void> => step();
    const waiting = this.#afterPoll;
    return waiting ? new Promise((resolve) => waiting.push(() => resolve(run()))) : run();
  }

  /** Between polls only. A pause outlasts its assignment, so whatever may be left of one is lifted. */
  add(starts: readonly (PartitionId & Partial<Position>)[]): void {
    for (const { topic, partition, offset: position = -1 } of starts) {
      const id = { topic, partition };
      this.#consumer.resume([id]);
      this.#flows.set(nameOf(id), { id, paused: false, pausedInClient: false, position, state: 'heard' });
    }
  }

  remove(ids: readonly PartitionId[]): void {
    for (const id of ids) this.#flows.delete(nameOf(id));
  }

  setPaused(id: PartitionId, paused: boolean): void {
    const flow = this.#flows.get(nameOf(id));
    if (flow === undefined || flow.paused === paused) return;
    flow.paused = paused;
    flow.state = 'heard';
    if (!paused) this.#waits.interrupt();
  }

  /** A client with a fatal error brings no more records, and answers even an empty commit with that error. */
  #checkForLostError(count: number, asked: number): void {
    if (count === 0 && this.#mayHaveLostError && !this.#waits.closed) this.#consumer.commit([]);
    this.#mayHaveLostError = count > 0 && (this.#mayHaveLostError || count < asked);
  }

  #applyPauses(): void {
    for (const flow of this.#flows.values()) {
      if (flow.paused === flow.pausedInClient) continue;
      this.#consumer[flow.paused ? 'pause' : 'resume']([flow.id]);
      flow.pausedInClient = flow.paused;
    }
  }

  #poll(count: number): Promise<{ error: ConfluentError | null | undefined; count: number }> {
    const steps: (() => void)[] = [];
    this.#afterPoll = steps;
    return new Promise((resolve) => {
      this.#consumer.consume(count, (error, messages = []) => {
        this.#deliver(messages);
        this.#afterPoll = undefined;
        for (const step of steps) step();
        resolve({ error, count: messages.length });
      });
    });
  }

  #heard(id: PartitionId, position: number): void {
    const flow = this.#flows.get(nameOf(id));
    if (flow) [flow.position, flow.state] = [position, 'heard'];
  }

  #deliver(messages: readonly ConfluentMessage[]): void {
    let run: LogRecord[] = [];
    let bytes = 0;
    messages.forEach((message, index) => {
      const next = messages[index + 1];
      run.push(toRecord(message));
      bytes += message.size;
      if (next?.partition === message.partition && next.topic === message.topic) return;
      this.#heard(message, message.offset + 1);
      this.#waits.sink.deliver(message, run);
      run = [];
    });
    // The end of a partition lies past its trailing transaction markers.
    for (const end of this.#ends.splice(0)) {
      this.#heard(end, end.offset);
      this.#waits.sink.deliver(end, [], end.offset);
    }
    if (messages.length > 0)
      this.#count = Math.min(this.#mostPerPoll, Math.ceil((POLL_BYTES * messages.length) / bytes));
  }
}
