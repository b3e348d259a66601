// A group of engines on a made-up log, under seeded random schedules. Each rule is checked at the moment it could break.
import { expect, test } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { createController } from '../../src/index.ts';
import { decodeMetadata } from '../../src/feeders/stream/metadata.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { idOf, openEngine, range, recordAt } from './support.ts';

const SEEDS = Number(process.env.SCHEDULE_SEEDS ?? 60);
const FETCH = 12;

function covers(commit) {
  const { finished } = decodeMetadata(commit);
  return ({ offset }) => offset < commit.offset || finished.some(([start, end]) => start <= offset && offset < end);
}

/** With `faults` off, every parting is orderly and every commit arrives, so nothing may run twice. */
async function simulate(seed, faults) {
  const random = seededRandom(seed * 7919);
  const below = (bound) => Math.floor(random() * bound);
  const pick = (choices) => choices[below(choices.length)];
  const clock = new VirtualClock();
  const broken = [];
  const must = (holds, rule) => holds || broken.push(`${rule} (at ${clock.time} ms)`);
  let stormy = faults;

  const [keys, gappy, batchSize] = [pick([1, 3, 20, 500]), random() < 0.5, pick([1, 1, 3, 10])];
  const options = {
    ordering: pick(['key', 'key', 'partition', 'none']),
    concurrency: pick([1, 4, 16]),
    ...pick([{}, { mode: 'observe' }, { mode: 'enforce' }, { mode: 'enforce', law: 'gradient2' }]),
    ...pick([{}, { timeoutMs: faults ? 150 : 5000 }]),
    maxBufferedRecords: pick([16, 60, 1000]),
    maxMetadataBytes: pick([26, 32, 4096]),
    loadFactor: pick([1, undefined]),
    commitIntervalMs: pick([10, 100]),
    revokeTimeoutMs: faults ? pick([0, 50]) : 5000,
    drainOnClose: random() < 0.3,
    retry: { baseMs: 5, maxMs: 80, attempts: 3 },
  };
  const logs = range(1 + below(3)).map((partition) => {
    let offset = pick([0, 2 ** 40]);
    const records = range(50 + below(150)).map(() => {
      offset += gappy && random() < 0.2 ? pick([2, 3, 5000]) : 1;
      return { ...recordAt(offset, below(keys), partition), poison: random() < 0.01, finished: 0 };
    });
    const lastOfKey = new Map();
    for (const record of options.ordering === 'none' ? [] : records) {
      const key = options.ordering === 'key' ? String(record.key) : '';
      record.ahead = lastOfKey.get(key);
      lastOfKey.set(key, record);
    }
    return {
      id: idOf(partition),
      records,
      end: offset + 1 + below(3),
      commit: { ...idOf(partition), offset: -1, metadata: '' },
    };
  });

  const everyone = [];
  function startMember() {
    const controller = createController({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    controller.on('warning', ({ code }) => must(!/METADATA|REWOUND|ANOMALY/.test(code), code));
    const member = { controller, leases: new Map(), done: new Set(), crashed: false };

    // Every delivery is a copy that knows its lease, so a result of an old assignment is told from one of the new.
    async function batchHandler(copies, task) {
      must(copies.length <= batchSize, 'a batch is too large');
      for (const [index, { record, lease }] of copies.entries()) {
        const { ahead } = record;
        const followsInBatch = options.ordering === 'partition' && copies[index - 1]?.record === ahead;
        must(!ahead || followsInBatch || member.done.has(ahead) || lease.covers(ahead), 'a record overtook its key');
        must(!lease.covers(record) && !lease.done.has(record), 'a record known to be finished ran again');
        must(!lease.running.has(record), 'a record ran twice at once');
        must(!lease.revoked, 'a record started after its revocation');
        lease.running.add(record);
      }
      const aborted = new Promise((resolve) => task.signal.addEventListener('abort', resolve));
      const work = clock.sleep(random() < 0.03 ? below(400) : below(10));
      await (random() < 0.5 ? work : Promise.race([work, aborted]));
      for (const { record, lease } of copies) lease.running.delete(record);
      if (copies.some(({ record }) => record.poison) || random() < 0.05) throw new Error('planned');
      // The usual answer to an abort is an error, but a handler may also return without having done its work.
      if (task.signal.aborted) return random() < 0.5 ? undefined : Promise.reject(task.signal.reason);
      copies.forEach(finish);
    }
    function finish({ record, lease }) {
      lease.done.add(record);
      member.done.add(record);
      if (!member.crashed) record.finished++;
    }
    async function deadLetter(copy) {
      await clock.sleep(below(20));
      if (random() < 0.3) throw new Error('planned');
      finish(copy);
    }

    async function commit(commits) {
      if (member.crashed) return;
      for (const one of commits) {
        const { records, end } = logs[one.partition];
        must(
          records.filter(covers(one)).every(({ finished }) => finished > 0),
          'a commit passed an unfinished record',
        );
        must(one.offset <= end, 'a commit passed the end of the log');
        must(one.metadata.length <= options.maxMetadataBytes, 'the metadata is too long');
      }
      // In a storm, a commit may arrive long after later ones, and its answer may be wrong either way.
      const [arrives, reported] = stormy ? [random() < 0.7, random() < 0.7] : [true, true];
      await clock.sleep(stormy && random() < 0.2 ? below(600) : below(5));
      if (arrives) for (const one of commits) logs[one.partition].commit = one;
      if (!arrives || !reported) throw new Error('planned');
    }
    const setPaused = ({ partition }, paused) => Object.assign(member.leases.get(logs[partition]) ?? {}, { paused });
    const readCommits = (ids) => clock.sleep(below(20)).then(() => ids.map(({ partition }) => logs[partition].commit));
    member.engine = openEngine(
      { ...options, controller, batchSize, batchHandler, deadLetter },
      { commit, setPaused, readCommits },
    );
    everyone.push(member);
    return member;
  }

  function assign(member, log) {
    const lease = { covers: covers(log.commit), done: new Set(), running: new Set(), paused: false };
    let left = log.records.filter(({ offset }) => offset >= log.commit.offset);
    member.leases.set(log, lease);
    log.owner = member;
    member.engine.assign([log.commit]);
    const fetch = () => {
      if (member.leases.get(log) !== lease) return;
      if (!lease.paused || lease.revoked) {
        const count = 1 + below(FETCH);
        const copies = left.slice(0, count).map((record) => ({ ...record, record, lease }));
        left = left.slice(count);
        member.engine.deliver(log.id, copies, left.length === 0 ? log.end : undefined);
        const buffered = member.engine.partitions.get(`t[${log.id.partition}]`)?.records ?? 0;
        must(buffered < options.maxBufferedRecords + FETCH, 'the buffer passed its bound');
        if (left.length === 0) return;
      }
      clock.after(1 + below(15), fetch);
    };
    clock.after(below(5), fetch);
  }

  // Fetches go on arriving until the revocation has ended, as they do from a real client.
  async function revoke(member, lost, parting) {
    const work = member.engine.revoke(
      lost.map(({ id }) => id),
      parting,
    );
    for (const log of lost) member.leases.get(log).revoked = true;
    if (parting === 'orderly') await work;
    for (const log of lost) {
      member.leases.delete(log);
      log.owner = undefined;
    }
  }

  const members = [startMember(), startMember()];
  async function disturb() {
    const index = below(members.length);
    const member = members[index];
    const owned = [...member.leases.keys()];
    const event = pick(faults ? ['orderly', 'hurried', 'lost', 'close', 'crash'] : ['orderly', 'close']);
    if (event === 'close' || event === 'crash') {
      member.crashed = event === 'crash';
      const closing = member.engine.close({ timeoutMs: faults ? pick([0, 30, 5000]) : 60_000 });
      if (event === 'close' && random() < 0.5) await revoke(member, owned, 'orderly');
      if (event === 'close') await closing;
      await revoke(member, [...member.leases.keys()], 'lost');
      members[index] = startMember();
    } else {
      await revoke(
        member,
        owned.filter(() => random() < 0.7),
        event,
      );
    }
  }

  let calm = false;
  void (async () => {
    for (let round = 0; round <= 12; round++) {
      if (round > 0) await disturb();
      for (const log of logs) if (!log.owner) assign(pick(members), log);
      await clock.sleep(below(120));
    }
    stormy = false;
    calm = true;
  })();
  const isDrained = ({ engine }) => [...engine.partitions.values()].every(({ records }) => records === 0);
  const isDone = () =>
    calm && logs.every(({ records }) => records.every(({ finished }) => finished > 0)) && members.every(isDrained);
  while (!isDone() && clock.time < 600_000) await clock.advance(500);
  must(isDone(), 'records never finished');
  await clock.advance(1500);
  const closed = Promise.all(everyone.map(({ controller }) => controller.close()));
  await clock.advance(1500);
  await closed;

  for (const { engine } of everyone)
    must(engine.lane.held === 0 && !engine.behindKeys(), 'a slot or a record was left over');
  must(clock.keepingAlive === 0, 'a timer was left over');
  for (const { records, commit, end } of faults ? [] : logs) {
    must(
      records.every(({ finished }) => finished === 1),
      'a record finished twice',
    );
    must(commit.offset === end && commit.metadata === '', 'the last commit is not at the end');
  }
  return broken.slice(0, 3);
}

test.each([
  ['nothing is lost or overtaken through rebalances, crashes and failed or reordered commits', true],
  ['nothing finishes twice through orderly rebalances and closes', false],
])('%s', async (_, faults) => {
  for (const seed of range(SEEDS, 1)) expect(await simulate(seed, faults), `seed ${seed}`).toEqual([]);
});
