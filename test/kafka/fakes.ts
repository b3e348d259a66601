// Clients that the test drives by hand, for the races that a real broker will not stage on request.
import { EventEmitter } from 'node:events';

export function fakeKafkaJs() {
  const events = new EventEmitter();
  const fake = { stored: '0', commits: [], seeks: [], connectFailures: 0, disconnects: 0 };
  fake.emit = (name, payload) => events.emit(`consumer.${name}`, { payload });
  fake.fetched = (from, offsets) => {
    const messages = offsets.map((offset) => ({
      offset: String(offset),
      key: Buffer.from(String(offset)),
      value: null,
      timestamp: '0',
    }));
    const batch = {
      topic: 't',
      partition: 0,
      fetchedOffset: String(from),
      messages,
      lastOffset: () => messages.at(-1).offset,
    };
    return fake.eachBatch({ batch, resolveOffset() {}, heartbeat: async () => {} });
  };
  fake.consumer = {
    on: (name, listener) => events.on(name, listener),
    async connect() {
      if (fake.connectFailures-- > 0) throw new Error('refused');
    },
    disconnect: async () => fake.disconnects++,
    subscribe: async () => {},
    async run({ eachBatch }) {
      fake.eachBatch = eachBatch;
      fake.emit('group_join', { memberAssignment: { t: [0] } });
    },
    commitOffsets: async (commits) => void fake.commits.push(...commits.map(({ offset }) => offset)),
    seek: ({ offset }) => fake.seeks.push(offset),
    pause() {},
    resume() {},
  };
  const admin = {
    connect: async () => {},
    disconnect: async () => {},
    fetchOffsets: async () => [{ topic: 't', partitions: [{ partition: 0, offset: fake.stored, metadata: null }] }],
  };
  fake.kafka = { consumer: () => fake.consumer, admin: () => admin, logger() {} };
  return fake;
}

export function fakeConfluent() {
  const id = { topic: 't', partition: 0 };
  const fake = { calls: [], commits: [], readFailures: 0, stored: 0, end: 0, paused: false, isAway: false };
  fake.rebalance = (assigned) => fake.config.rebalance_cb({ code: assigned ? -175 : -174 }, [id]);
  fake.polled = (offsets) =>
    fake.endPoll(
      null,
      offsets.map((offset) => ({ ...id, offset, key: null, value: null, size: 0 })),
    );
  fake.Consumer = class extends EventEmitter {
    constructor(config) {
      super();
      this.config = config;
    }
    connect(_, done) {
      done(fake.isAway ? { code: -195 } : null);
    }
    getMetadata(_, done) {
      done(fake.isAway || this.isCutOff ? { code: -195 } : null);
    }
    disconnect(done) {
      fake.calls.push('disconnect');
      done(null);
    }
    consume(_, done) {
      fake.endPoll = done;
    }
    commit(commits) {
      fake.commits.push(commits);
    }
    committed(_, __, done) {
      if (fake.isAway) done({ code: -185 });
      else done(null, [fake.readFailures-- > 0 ? new Error('unstable') : { ...id, offset: fake.stored }]);
    }
    queryWatermarkOffsets(_topic, _partition, _ms, done) {
      if (fake.isAway) done({ code: -185 });
      else done(null, { highOffset: fake.end });
    }
    assign(starts) {
      fake.starts = starts;
      fake.calls.push('assign');
    }
    // As in librdkafka, a pause outlasts its assignment.
    pause = () => (fake.paused = true);
    resume = () => (fake.paused = false);
    isConnected = () => true;
    rebalanceProtocol = () => 'EAGER';
    assignmentLost = () => false;
    setDefaultConsumeTimeout() {}
    setDefaultIsTimeoutOnlyForFirstMessage() {}
    subscribe() {
      [fake.member, fake.config] = [this, this.config];
    }
  };
  for (const name of ['unassign', 'incrementalAssign']) {
    fake.Consumer.prototype[name] = () => fake.calls.push(name);
  }
  return fake;
}
