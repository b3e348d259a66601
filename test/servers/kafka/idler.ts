// A consumer for faults.test.ts, which is ready once the broker has confirmed all its records.
import { clientOptions } from '../../../servers/kafka-clients.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';
import { closeOnSignal } from '../closing.ts';

const { address, topic, records } = JSON.parse(process.argv[2]);
const options = await clientOptions('confluent', address);
class Watched extends options.client {
  constructor(settings) {
    function onCommit(error, positions) {
      settings.offset_commit_cb(error, positions);
      if (!error && positions[0]?.offset === records) console.log('ready');
    }
    super({ ...settings, offset_commit_cb: onCommit });
  }
}
const consumer = consumeKafka({ ...options, client: Watched, groupId: topic, topics: [topic], handler() {} });
closeOnSignal(() => consumer.close());
