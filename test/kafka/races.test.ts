import { describe, expect, test } from 'vitest';
import { consumeKafka } from '../../src/queues/kafka/index.ts';
import { settle } from '../support/virtual-clock.ts';
import { createWorld, never } from '../support/world.ts';
import { fakeConfluent, fakeKafkaJs } from './fakes.ts';

async function start(options) {
  const world = createWorld();
  const seen = [];
  const handler = ({ offset }) => void seen.push(offset);
  const consumer = consumeKafka({ controller: world.controller, groupId: 'g', topics: ['t'], handler, ...options });
  await settle();
  return { ...world, consumer, seen, codes: () => world.warnings.map(({ code }) => code) };
}

describe('kafkajs', () => {
  test.each(['0', '-1'])('a fetch that outlives its assignment is not taken for a gap (commit %s)', async (stored) => {
    const fake = Object.assign(fakeKafkaJs(), { stored });
    const { clock } = await start({ client: fake.kafka, handler: ({ offset }) => (offset < 2 ? never() : undefined) });
    await fake.fetched(0, [0, 1]);
    fake.emit('group_join', { memberAssignment: { t: [0] } });
    await settle();
    fake.seeks = [];
    await fake.fetched(2, [2, 3]);
    await clock.advance(1000);
    expect([fake.commits, fake.seeks]).toEqual([[], ['0']]);
  });

  test('an unannounced rejoin aborts nothing, unless the member had left the group', async () => {
    const [fake, signals] = [fakeKafkaJs(), []];
    await start({ client: fake.kafka, handler: (_, { signal }) => (signals.push(signal), never()) });
    const join = (memberId) => (fake.emit('group_join', { memberId, memberAssignment: { t: [0] } }), settle());
    await join('a');
    await fake.fetched(0, [0]);
    await join('a');
    expect([signals[0].aborted, fake.seeks.at(-1)]).toEqual([false, '1']);
    await join('b');
    expect([signals[0].aborted, fake.seeks.at(-1)]).toEqual([true, '0']);
  });

  test('a log that has really moved on is followed', async () => {
    const fake = fakeKafkaJs();
    const { seen } = await start({ client: fake.kafka });
    for (let tries = 0; tries < 2; tries++) await fake.fetched(50, [50]);
    expect(seen).toEqual([50]);
  });

  test('markers are passed only where they follow the last batch', async () => {
    const fake = fakeKafkaJs();
    const { clock } = await start({ client: fake.kafka });
    for (const offset of ['7', '0']) {
      fake.emit('end_batch_process', {
        topic: 't',
        partition: 0,
        batchSize: 0,
        firstOffset: offset,
        lastOffset: offset,
      });
    }
    await clock.advance(1000);
    expect(fake.commits).toEqual(['1']);
  });

  test('a rebalance commits before kafkajs can join again', async () => {
    const fake = fakeKafkaJs();
    await start({ client: fake.kafka });
    await fake.fetched(0, [0]);
    await settle();
    fake.emit('rebalancing');
    expect(fake.commits).toEqual(['1']);
  });

  test('a broker that is down at the start is waited for', async () => {
    const fake = Object.assign(fakeKafkaJs(), { connectFailures: 3 });
    const { clock, consumer, codes } = await start({ client: fake.kafka });
    await clock.advance(1000);
    expect([consumer.snapshot().partitions.length, codes()]).toEqual([1, ['FLYBALL_CLIENT_ERROR']]);
  });

  test('a crash without a restart closes the consumer and rejects', async () => {
    const [fake, error] = [fakeKafkaJs(), new Error('not authorized')];
    const { consumer, controller } = await start({ client: fake.kafka });
    fake.emit('crash', { error, restart: false });
    await expect(consumer.closed).rejects.toBe(error);
    expect([controller.snapshot().lanes, fake.disconnects]).toEqual([[], 1]);
  });
});

describe('confluent', () => {
  async function assigned(options, fake = fakeConfluent()) {
    const started = await start({ client: fake.Consumer, config: { 'bootstrap.servers': 'broker' }, ...options });
    const poll = (offsets = []) =>
      settle()
        .then(() => fake.polled(offsets))
        .then(settle);
    fake.rebalance(true);
    await poll();
    async function pass(seconds) {
      for (let second = 0; second < seconds; second++) await started.clock.advance(1000).then(() => poll());
    }
    return { ...started, fake, poll, pass };
  }

  test('a poll that spans a rebalance is not taken for the new assignment', async () => {
    const { fake, poll, seen } = await assigned();
    fake.rebalance(false);
    fake.rebalance(true);
    await settle();
    expect(fake.calls).toEqual(['assign']);
    await poll([500]);
    await poll();
    await poll([0]);
    expect([fake.calls, seen]).toEqual([['assign', 'unassign', 'assign'], [0]]);
  });

  test("a revocation waits for the broker's answer to its commit, and reports a refusal", async () => {
    const { fake, poll, codes } = await assigned();
    await poll([0]);
    fake.rebalance(false);
    await poll();
    await poll();
    expect(fake.calls).not.toContain('unassign');
    fake.config.offset_commit_cb(new Error('illegal generation'), fake.commits[0]);
    await poll();
    expect([fake.calls.at(-1), codes()]).toEqual(['unassign', ['FLYBALL_COMMIT_FAILED']]);
  });

  test('a pause does not outlast its assignment', async () => {
    const { fake, poll, clock } = await assigned({ handler: never, maxBufferedRecords: 2, revokeTimeoutMs: 0 });
    await poll([0, 1, 2]);
    for (let offset = 3; !fake.paused && offset < 30; offset++) {
      await clock.advance(300);
      await poll([offset]);
    }
    await clock.advance(300);
    expect(fake.paused).toBe(true);
    fake.rebalance(false);
    await clock.advance(10);
    await poll();
    fake.rebalance(true);
    await poll();
    expect([fake.calls, fake.paused]).toEqual([['assign', 'unassign', 'assign'], false]);
  });

  test('an assignment that follows no revocation leaves nothing paused', async () => {
    const { fake, poll } = await assigned();
    fake.rebalance(true);
    await poll();
    await poll();
    expect([fake.calls, fake.paused]).toEqual([['assign', 'assign'], false]);
  });

  test.each([
    [7, { offset: 7 }],
    [undefined, {}],
  ])('the client is told where to start (commit %s)', async (stored, start) => {
    const { fake } = await assigned({}, Object.assign(fakeConfluent(), { stored }));
    expect(fake.starts).toEqual([{ topic: 't', partition: 0, ...start }]);
  });

  describe('a partition that brings nothing', () => {
    /** The seconds at which the consumer left the group. */
    async function rejoins(broker, options) {
      const { fake, poll, clock, codes } = await assigned(options);
      await poll([0, 1, 2]);
      Object.assign(fake, broker);
      const { commit } = fake.Consumer.prototype;
      fake.Consumer.prototype.commit = function (commits) {
        commit(commits);
        this.config.offset_commit_cb(undefined, commits);
      };
      const times = [];
      for (let second = 0; second < 100; second++) {
        await clock.advance(1000);
        await poll();
        if (!fake.calls.splice(0).includes('disconnect')) continue;
        times.push(second);
        fake.rebalance(true);
        await poll();
      }
      return { times, codes: codes() };
    }

    test('is fetched afresh if the broker has more, with growing patience', async () => {
      const { times, codes } = await rejoins({ end: 4 });
      expect([times, codes.includes('FLYBALL_CLIENT_ERROR')]).toEqual([[30, 71], true]);
    });

    test.each([
      ['it is at its end', { end: 3 }],
      ['the broker is away', { end: 4, isAway: true }],
      ['it is paused', { end: 4 }, { handler: never, maxBufferedRecords: 2 }],
    ])('is left alone if %s', async (_, broker, options) => {
      expect((await rejoins(broker, options)).times).toEqual([]);
    });
  });

  describe('a client that reaches no broker', () => {
    async function cutOff({ isAway = false, isRevoked = true }) {
      const started = await assigned();
      const { fake, pass } = started;
      const old = Object.assign(fake.member, { isCutOff: true });
      fake.isAway = isAway;
      if (isRevoked) fake.rebalance(false);
      await pass(25);
      return { ...started, old };
    }

    test('is replaced, and is not listened to after that', async () => {
      const { fake, poll, seen, old, codes } = await cutOff({});
      expect(fake.member).not.toBe(old);
      fake.rebalance(true);
      await poll();
      old.config.rebalance_cb({ code: -174 }, [{ topic: 't', partition: 0 }]);
      old.config.offset_commit_cb(Object.assign(new Error('fenced'), { isFatal: true }), []);
      await poll([0]);
      expect([seen, codes()]).toEqual([[0], ['FLYBALL_CLIENT_ERROR']]);
    });

    test('is kept if it answers again once a new one has connected', async () => {
      const { fake, pass, old } = await cutOff({ isAway: true });
      const { connect } = fake.Consumer.prototype;
      fake.Consumer.prototype.connect = (options, done) => {
        [fake.isAway, old.isCutOff] = [false, false];
        connect(options, done);
      };
      await pass(15);
      expect([fake.isAway, fake.member === old]).toEqual([false, true]);
    });

    test('is found as soon as the first one was, if it has long been well', async () => {
      const { fake, pass } = await cutOff({});
      await pass(200);
      const second = Object.assign(fake.member, { isCutOff: true });
      await pass(23);
      expect(fake.member).not.toBe(second);
    });

    test.each([
      ['a new one reaches none either', { isAway: true }],
      ['it still has its partitions', { isRevoked: false }],
    ])('is kept if %s', async (_, world) => {
      const { fake, old } = await cutOff(world);
      expect([fake.member === old, fake.calls.includes('disconnect')]).toEqual([true, false]);
    });
  });

  test('with the broker away, a closed client disconnects once its last commit has timed out', async () => {
    const { fake, poll, pass, consumer } = await assigned();
    await poll([0]);
    fake.isAway = true;
    await Promise.all([consumer.close({ timeoutMs: 0 }), pass(20)]);
    expect(fake.calls).not.toContain('disconnect');
    fake.config.offset_commit_cb(new Error('timed out'), fake.commits[0]);
    await pass(5);
    expect(fake.calls).toContain('disconnect');
  });

  test('partitions are taken only once their commits have been read', async () => {
    const { fake, poll, clock } = await assigned({}, Object.assign(fakeConfluent(), { readFailures: 1 }));
    expect(fake.calls).toEqual([]);
    await clock.advance(100);
    await poll();
    expect(fake.calls).toEqual(['assign']);
  });

  test('records that cannot be decompressed end the consumer', async () => {
    const { fake, consumer, clock } = await assigned();
    const error = Object.assign(new Error('bad compression'), { code: -198 });
    fake.endPoll(error);
    await Promise.all([expect(consumer.closed).rejects.toBe(error), clock.advance(6000)]);
  });
});
