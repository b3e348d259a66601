import { connect } from 'amqplib';
import { consumeRabbit } from 'flyball/rabbitmq';
import { startRabbit } from '../../servers/rabbitmq.ts';
import { type Fill, noOp, type Rig, range, steady } from './rig.ts';

export async function startRig(): Promise<Rig> {
  const server = await startRabbit();
  let serial = 0;
  const fillWith =
    (type: string, isSingle = false): Fill =>
    async (jobs) => {
      const queue = `bench-${serial++}`;
      await server.withChannel(async (channel) => {
        await channel.assertQueue(queue, { arguments: { 'x-queue-type': type, 'x-single-active-consumer': isSingle } });
        for (const id of range(jobs)) channel.sendToQueue(queue, Buffer.from(`${id}`));
      });
      return {
        async incumbent(concurrency, handle) {
          const connection = await connect(server.url, { noDelay: true });
          const channel = await connection.createChannel();
          let isOpen = true;
          await channel.prefetch(concurrency);
          await channel.consume(queue, (message) => {
            if (message === null) return;
            handle().then(
              () => isOpen && channel.ack(message),
              () => isOpen && channel.nack(message),
            );
          });
          return () => ((isOpen = false), connection.close());
        },
        ours: async (lane, handle) => consumeRabbit(server.url, queue, handle, lane).close,
      };
    };
  const [classic, quorum] = [fillWith('classic'), fillWith('quorum')];
  return {
    cases: {
      'classic, no-op, 16 at once': { fill: classic, jobs: 15_000, concurrency: 16, ms: noOp },
      'quorum, no-op, 16 at once': { fill: quorum, jobs: 6000, concurrency: 16, ms: noOp },
      'classic, 1 ms, 16 at once': { fill: classic, jobs: 5000, concurrency: 16, ms: () => 1 },
      'classic, 50 ms, 50 at once': { fill: classic, jobs: 1500, concurrency: 50, ms: steady },
      'quorum, 50 ms, 50 at once': { fill: quorum, jobs: 1500, concurrency: 50, ms: steady },
      'single active consumer, 50 ms, 50 at once': {
        fill: fillWith('quorum', true),
        jobs: 1500,
        concurrency: 50,
        ms: steady,
      },
    },
    changing: { fill: classic, callMs: 250 },
    stop: () => server.stop(),
  };
}
