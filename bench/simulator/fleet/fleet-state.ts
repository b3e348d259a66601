// What Redis does for a fleet: src/integrations/redis/sync-script.ts in TypeScript, so that it can run on simulated time.
// test/servers/shared/stand-in.test.ts gives both the same requests, and expects the same replies.
import type { Quota } from '../../../src/index.ts';
import {
  intervalOf,
  LEASE_MS,
  type Reply,
  type Request,
  ROUND_INTERVALS,
  SETTLE_MS,
  SILENT_MS,
  SLICES,
  type Terms,
  UNLIMITED,
} from '../../../src/integrations/redis/protocol.ts';

type Amounts = Record<string, number>;

interface Member extends Pick<Request, 'id' | 'serial' | 'terms' | 'enforces' | 'held' | 'demand' | 'most'> {
  seen: number;
  held: number;
  credit: Amounts;
  isNew: boolean;
  isAlone: boolean;
  isMissing: boolean;
  isClaiming?: boolean;
  since?: number | undefined;
  asks?: Amounts;
}

interface Ledger {
  readonly unit: string;
  readonly perMs: number;
  slices: [at: number, amount: number][];
  bucket?: { level: number; at: number; emptyAt: number; rate: number } | undefined;
}

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

function fill(total: number, wants: readonly number[], round: number): number[] {
  let [level, left, hungry] = [0, total, 0];
  do {
    level += hungry > 0 ? Math.floor(left / hungry) : 0;
    [left, hungry] = [total, 0];
    for (const want of wants) {
      left -= Math.min(want, level);
      if (want > level) hungry++;
    }
  } while (hungry > 0 && left >= hungry);
  let turn = Math.floor(round * hungry);
  return wants.map((want) => (want > level ? level + Number(turn++ % hungry < left) : want));
}

/** What Redis holds for one lane's name. */
export class FleetState {
  readonly #born: number;
  #members: Member[] = [];
  readonly #ledgers = new Map<string, Ledger>();
  #batches: string[] = [];
  #pauseUntil = 0;
  #regroupUntil = 0;
  #expected = 0;
  #leader: string | undefined;
  #limit: number | undefined;
  #advice: string | undefined;

  constructor({ wasAway }: Request, now: number) {
    this.#born = now;
    if (wasAway) [this.#regroupUntil, this.#expected] = [now + LEASE_MS / 2, UNLIMITED];
  }

  sync(request: Request, calls: string, now: number): Partial<Reply> {
    const born = this.#born;
    for (const { bucket } of this.#ledgers.values()) {
      if (bucket === undefined || now <= bucket.at) continue;
      const level = bucket.level - bucket.rate * (now - bucket.at);
      if (level <= 0 && bucket.level > 0) bucket.emptyAt = bucket.at + bucket.level / bucket.rate;
      [bucket.level, bucket.at] = [Math.max(0, level), now];
    }
    let me = this.#expire(request, now);
    if (request.born !== 0 && request.born !== born && !request.retells) return { now, born, isLost: true };
    if (request.serial < (me?.serial ?? 0)) throw new Error('ERR a later request came first');
    const isBooked = request.serial > (me?.serial ?? 0);
    const { id, serial, terms, enforces, held, demand, most, isAlone } = request;
    if (isAlone && me?.isAlone === false) {
      const silentFrom = me.seen + intervalOf(this.#members.length);
      for (const member of this.#members) member.isMissing ||= member.seen <= silentFrom;
    }
    const fields = {
      id,
      serial,
      terms,
      enforces,
      held,
      demand,
      most,
      isAlone,
      isMissing: false,
      seen: now,
      credit: {},
    };
    const isYoung = now >= born && now < born + SETTLE_MS;
    if (me) Object.assign(me, fields);
    else this.#members.push((me = { ...fields, isNew: (isYoung || now < this.#regroupUntil) && request.peers === 0 }));
    if (request.pauseMs > 0) this.#pauseUntil = Math.max(this.#pauseUntil, now + request.pauseMs);

    const members = this.#members;
    const { cap, lowest, disagree } = this.#agree();
    if (members.filter(({ isNew }) => !isNew).length >= this.#expected) this.#regroupUntil = 0;
    const isRegrouping = now < this.#regroupUntil || members.some(({ isMissing }) => isMissing);
    const bound = isYoung && cap < UNLIMITED ? Math.max(request.share, request.least) : Infinity;
    me.isNew &&= isRegrouping || isYoung;
    const pauseMs = Math.max(0, this.#pauseUntil - now);
    const head = { now, born, isBooked, members: members.length, cap, disagree, isRegrouping, pauseMs };
    const reply = {
      ...head,
      ...this.#lead(me, request, isBooked ? calls : '', now),
      ...this.#divideSlots(me, cap, request.share, bound, isRegrouping, now),
      ...this.#bookQuotas(me, request, lowest, {
        isBooked,
        isRegrouping: isRegrouping || isYoung,
        now,
      }),
    };
    if (!request.leaves) return reply;
    members.splice(members.indexOf(me), 1);
    if (isRegrouping && !me.isNew && this.#expected < UNLIMITED) this.#expected--;
    return reply;
  }

  #expire({ id, peers }: Request, now: number): Member | undefined {
    for (const { seen, credit } of this.#members.filter((member) => member.seen + LEASE_MS <= now)) {
      for (const [unit, amount] of Object.entries(credit)) this.#book(unit, seen + LEASE_MS, amount);
    }
    this.#members = this.#members.filter(({ seen }) => seen + LEASE_MS > now);
    const me = this.#members.find((member) => member.id === id);
    if (me || peers <= 1) return me;
    if (now >= this.#regroupUntil || this.#expected === UNLIMITED)
      [this.#regroupUntil, this.#expected] = [now + LEASE_MS, 0];
    this.#expected = Math.max(this.#expected, peers);
    return undefined;
  }

  #agree(): { cap: number; lowest: Map<string, Quota>; disagree: boolean } {
    const all = [...new Set(this.#members.map(({ terms }) => terms))].map((text) => JSON.parse(text) as Terms);
    const lowest = new Map<string, Quota>();
    for (const quota of all.flatMap(({ quotas }) => quotas)) {
      const { limit, perMs, unit = '' } = quota;
      const id = `${perMs} ${unit}`;
      const { limit: least, shape } = lowest.get(id) ?? quota;
      lowest.set(id, { ...quota, limit: Math.min(limit, least), shape: shape && quota.shape });
      if (this.#ledgers.has(id)) continue;
      const [longest] = [...this.#ledgers.values()]
        .filter((each) => each.unit === unit)
        .sort((a, b) => b.perMs - a.perMs);
      this.#ledgers.set(id, { unit, perMs, slices: [...(longest?.slices ?? [])] });
    }
    return { cap: Math.min(...all.map(({ cap = UNLIMITED }) => cap)), lowest, disagree: all.length > 1 };
  }

  #lead(me: Member, request: Request, calls: string, now: number): Partial<Reply> {
    const members = this.#members;
    const hasLeader = members.some(
      ({ id, enforces, seen }) => id === this.#leader && enforces && seen + SILENT_MS > now,
    );
    if (!hasLeader && me.enforces) this.#leader = me.id;
    const leads = me.enforces && this.#leader === me.id;
    if (me.enforces && (this.#limit === undefined || (leads && request.advice))) {
      [this.#limit, this.#advice] = [request.limit, request.advice];
    }
    if (calls !== '') this.#batches.push(`${now} ${calls}`);
    const advice = this.#advice === undefined ? {} : { advice: this.#advice };
    if (!leads) return advice;
    const since = now - 3 * intervalOf(members.length);
    const busy = members.filter(({ enforces, demand, seen }) => enforces && demand > 0 && seen > since);
    const batches = this.#batches.splice(0);
    return { ...advice, ...(batches[0] && { batches }), heardUntil: Math.min(now, ...busy.map(({ seen }) => seen)) };
  }

  #divideSlots(
    me: Member,
    cap: number,
    before: number,
    bound: number,
    isRegrouping: boolean,
    now: number,
  ): Partial<Reply> {
    const members = this.#members;
    const round = (now / (ROUND_INTERVALS * intervalOf(members.length))) % 1;
    let isContended = false;
    const divide = (total: number, demands: number[], mosts: number[]): number[] => {
      const spare = total - sum(demands);
      isContended ||= spare < 0;
      if (spare < 0) return fill(total, demands, round);
      const rooms = demands.map((demand, index) => mosts[index]! - demand);
      return fill(spare, rooms, round).map((given, index) => given + demands[index]!);
    };
    const ofEnforcing = (key: 'demand' | 'most' | 'held'): number[] =>
      members.map((each) => (each.enforces ? each[key] : 0));
    const learned = this.#limit === undefined ? [] : divide(this.#limit, ofEnforcing('demand'), ofEnforcing('most'));
    const isLight = sum(ofEnforcing('demand')) <= (this.#limit ?? -1);
    const mosts = members.map(({ enforces, most, demand }, index) =>
      enforces ? Math.max(learned[index]!, isLight ? Math.min(most, demand + 1) : 0) : most,
    );
    const demands = members.map(({ demand }, index) => Math.min(demand, mosts[index]!));
    const targets = cap < UNLIMITED ? divide(cap, demands, mosts) : mosts;
    const target = targets[members.indexOf(me)]!;
    const free = cap - sum(members.map(({ held }) => held)) + me.held;
    const freeOfLearned = me.enforces && !isLight ? this.#limit! - sum(ofEnforcing('held')) + me.held : UNLIMITED;
    const share = Math.max(0, Math.min(isRegrouping ? before : target, free, bound, Math.max(before, freeOfLearned)));
    me.held = Math.max(me.held, share);
    const inUse = sum(
      members.map((each, index) => (each.enforces && each !== me ? Math.min(each.demand, targets[index]!) : 0)),
    );
    const myUse = Math.max(1, Math.min(me.demand, target));
    return { share, isContended, part: myUse / (inUse + myUse) };
  }

  #book(unit: string, at: number, amount: number): void {
    for (const { slices, perMs, bucket } of [...this.#ledgers.values()].filter((ledger) => ledger.unit === unit)) {
      if (bucket && (amount > 0 || at > bucket.emptyAt)) bucket.level = Math.max(0, bucket.level + amount);
      const placeOf = (time: number): number => Math.floor(time / (perMs / SLICES));
      const index = slices.findLastIndex(([time]) => placeOf(time) <= placeOf(at));
      const slice = slices[index];
      if (slice && placeOf(slice[0]) === placeOf(at))
        slices[index] = [Math.max(slice[0], at), Math.max(0, slice[1] + amount)];
      else if (amount > 0) slices.splice(index + 1, 0, [at, amount]);
    }
  }

  #bookQuotas(
    me: Member,
    request: Request,
    lowest: Map<string, Quota>,
    { isBooked, isRegrouping, now }: Pick<Reply, 'isBooked' | 'isRegrouping' | 'now'>,
  ): Partial<Reply> {
    const [members, claims] = [this.#members, Object.entries(request.claims)];
    for (const [unit, { keep, used, refunds }] of claims) {
      me.credit[unit] = keep;
      for (const [ageMs, amount] of isBooked ? used : []) this.#book(unit, now + 1 - ageMs, amount);
      for (const [at, amount] of isBooked ? refunds : []) this.#book(unit, at, -amount);
    }
    me.isClaiming = claims.some(([, { need, used }]) => need > 0 || used.length > 0);
    const claimants = members.filter((each) => each.isClaiming || each === me).length;
    const waiting = members.filter((each) => each.since !== undefined && each !== me && each.seen + SILENT_MS > now);
    const ahead = waiting.filter(({ since }) => since! < (me.since ?? Infinity));

    const [rooms, fair, quotas]: [Amounts, Amounts, (Quota & { used: number })[]] = [{}, {}, []];
    let roomInMs = UNLIMITED;
    for (const [id, ledger] of this.#ledgers) {
      const { unit, perMs } = ledger;
      const slices = (ledger.slices = ledger.slices.filter(([at]) => at + perMs > now));
      const quota = lowest.get(id);
      if (quota === undefined && slices.length === 0) this.#ledgers.delete(id);
      if (quota === undefined) continue;
      const inSlices = sum(slices.map(([, amount]) => amount));
      const rate = quota.limit / perMs;
      ledger.bucket = quota.shape && { level: inSlices, at: now, emptyAt: 0, ...ledger.bucket, rate };
      const used = sum(members.map(({ credit }) => credit[unit] ?? 0)) + (ledger.bucket?.level ?? inSlices);
      quotas.push({ ...quota, used });
      const room = quota.limit - used - sum(ahead.map(({ asks }) => asks?.[unit] ?? 0));
      rooms[unit] = Math.min(rooms[unit] ?? quota.limit, room);
      fair[unit] = Math.min(fair[unit] ?? quota.limit, Math.ceil(quota.limit / claimants));
      const { need = 0, keep = 0 } = request.claims[unit] ?? {};
      const short = need - keep + used - quota.limit;
      if (ledger.bucket) roomInMs = Math.min(roomInMs, short > 0 ? short / rate : Infinity);
      else if (slices[0]) roomInMs = Math.min(roomInMs, slices[0][0] + perMs - now);
    }

    const counted = claims.filter(([unit]) => unit in rooms);
    const asks = counted.map(([unit, { keep, need, want }]) => {
      return [unit, Math.max(0, Math.max(need, Math.min(want, fair[unit]!)) - keep)] as const;
    });
    const told = quotas[0] && { quotas };
    const isUncounted = isRegrouping || members.some(({ isAlone }) => isAlone);
    if (isUncounted || counted.some(([unit, { keep, need }]) => need > keep + Math.max(0, rooms[unit]!) + 1e-6)) {
      [me.since, me.asks] = [me.since ?? now, Object.fromEntries(asks)];
      return { ...told, isScarce: true, roomInMs };
    }
    me.since = undefined;
    const credit = Object.fromEntries(asks.map(([unit, ask]) => [unit, Math.max(0, Math.min(ask, rooms[unit]!))]));
    for (const [unit, amount] of Object.entries(credit)) me.credit[unit]! += amount;
    for (const quota of quotas) quota.used += credit[quota.unit ?? ''] ?? 0;
    return { ...told, isScarce: waiting.length > 0, credit };
  }
}
