// The one command that members send. It renews a lease, divides the slots and books the quotas, by Redis's clock.
// bench/simulator/fleet/fleet-state.ts does the same in TypeScript, and a test on a real Redis holds the two together.
import { defineScript } from './client.ts';
import {
  INTERVAL,
  KEEP_MS,
  LEASE_MS,
  MOST_BATCHES,
  ROUND_INTERVALS,
  SETTLE_MS,
  SILENT_MS,
  SLICES,
  UNLIMITED,
} from './protocol.ts';

const OPEN = `
local request = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local isRead, state = pcall(cjson.decode, redis.call('GET', KEYS[1]) or '')
if not isRead or type(state) ~= 'table' or not state.members then
  state = { born = now, members = {}, ledgers = {}, pauseUntil = 0, regroupUntil = 0, expected = 0 }
  -- Others may have been without Redis too, and nobody knows how many.
  if request.wasAway then state.regroupUntil, state.expected = now + ${LEASE_MS / 2}, ${UNLIMITED} end
end

local function save()
  local keepMs = math.max(${KEEP_MS}, state.pauseUntil - now)
  for _, ledger in pairs(state.ledgers) do keepMs = math.max(keepMs, ledger.perMs + ${LEASE_MS}) end
  redis.call('SET', KEYS[1], cjson.encode(state), 'PX', string.format('%d', math.ceil(keepMs)))
end

-- A slice is { time of its last use, amount }. It leaves the window with that use, which errs on the safe side.
local function sliceAt(ledger, at)
  local width = ledger.perMs / ${SLICES}
  local place, index = math.floor(at / width), #ledger.slices
  while index > 0 and math.floor(ledger.slices[index][1] / width) > place do index = index - 1 end
  return index > 0 and math.floor(ledger.slices[index][1] / width) == place and ledger.slices[index], index + 1
end

-- The ledger of a bucket also has a level, which drains at its rate. Its slices serve a change of quota.
for _, ledger in pairs(state.ledgers) do
  local bucket = ledger.bucket
  if bucket and now > bucket.at then
    local level = bucket.level - bucket.rate * (now - bucket.at)
    if level <= 0 and bucket.level > 0 then bucket.emptyAt = bucket.at + bucket.level / bucket.rate end
    bucket.level, bucket.at = math.max(0, level), now
  end
end

-- A quota with a new span goes on from what the longest one of its unit has counted.
local function newLedger(unit, perMs)
  local longest, slices = { perMs = 0, slices = {} }, {}
  for _, ledger in pairs(state.ledgers) do
    if ledger.unit == unit and ledger.perMs > longest.perMs then longest = ledger end
  end
  for index, slice in ipairs(longest.slices) do slices[index] = { slice[1], slice[2] } end
  return { unit = unit, perMs = perMs, slices = slices }
end

local function book(unit, at, amount)
  for _, ledger in pairs(state.ledgers) do
    if ledger.unit == unit then
      local bucket = ledger.bucket
      if bucket and (amount > 0 or at > bucket.emptyAt) then bucket.level = math.max(0, bucket.level + amount) end
      local slice, index = sliceAt(ledger, at)
      if slice then slice[1], slice[2] = math.max(slice[1], at), math.max(0, slice[2] + amount)
      elseif amount > 0 then table.insert(ledger.slices, index, { at, amount }) end
    end
  end
end
`;

const MEMBERS = `
local members, me = {}, nil
for _, member in ipairs(state.members) do
  if member.seen + ${LEASE_MS} > now then
    members[#members + 1] = member
    if member.id == request.id then me = member end
  else
    -- It may have used its credit without telling.
    for unit, amount in pairs(member.credit) do book(unit, member.seen + ${LEASE_MS}, amount) end
  end
end
state.members = members
if not me and request.peers > 1 then
  if now >= state.regroupUntil or state.expected == ${UNLIMITED} then
    state.regroupUntil, state.expected = now + ${LEASE_MS}, 0
  end
  state.expected = math.max(state.expected, request.peers)
end
if request.born ~= 0 and request.born ~= state.born and not request.retells then
  save()
  return cjson.encode({ now = now, born = state.born, isLost = true })
end
local isYoung = now >= state.born and now < state.born + ${SETTLE_MS}
if not me then
  me = { id = request.id, serial = 0, isNew = (isYoung or now < state.regroupUntil) and request.peers == 0 or nil }
  members[#members + 1] = me
end
if request.serial < me.serial then return redis.error_reply('ERR a later request came first') end
local isBooked = request.serial > me.serial
local intervalMs = math.max(${INTERVAL.leastMs}, ${INTERVAL.perMemberMs} * #members)
-- Those that fell silent when it did are most likely on their own too.
if request.isAlone and not me.isAlone and me.seen then
  for _, member in ipairs(members) do member.isMissing = member.isMissing or member.seen <= me.seen + intervalMs or nil end
end
me.isAlone, me.isMissing, me.knowsBuckets = request.isAlone or nil, nil, true
me.serial, me.seen, me.terms, me.enforces = request.serial, now, request.terms, request.enforces or nil
me.held, me.demand, me.most, me.credit = request.held, request.demand, request.most, {}
state.pauseUntil = math.max(state.pauseUntil, request.pauseMs > 0 and now + request.pauseMs or 0)

-- A window is stricter than a bucket, so it is kept if any member gives one, or is of a release that has no other.
local isAnyAlone, isAnyMissing, allKnowBuckets, slides = false, false, true, {}
local cap, lowest, seenTerms, kinds, returned = ${UNLIMITED}, {}, {}, 0, 0
for _, member in ipairs(members) do
  if not member.isNew then returned = returned + 1 end
  isAnyAlone, isAnyMissing = isAnyAlone or member.isAlone == true, isAnyMissing or member.isMissing == true
  allKnowBuckets = allKnowBuckets and member.knowsBuckets
  if not seenTerms[member.terms] then
    seenTerms[member.terms], kinds = true, kinds + 1
    local terms = cjson.decode(member.terms)
    cap = math.min(cap, terms.cap or cap)
    for _, quota in ipairs(terms.quotas) do
      local id = quota.perMs .. ' ' .. (quota.unit or '')
      if not lowest[id] or quota.limit < lowest[id].limit then lowest[id] = quota end
      slides[id] = slides[id] or quota.shape ~= 'bucket'
      state.ledgers[id] = state.ledgers[id] or newLedger(quota.unit or '', quota.perMs)
    end
  end
end
if returned >= state.expected then state.regroupUntil = 0 end
local isRegrouping = now < state.regroupUntil or isAnyMissing
if not isRegrouping and not isYoung then me.isNew = nil end
local reply = {
  now = now, born = state.born, isBooked = isBooked, members = #members, cap = cap, disagree = kinds > 1,
  isRegrouping = isRegrouping, pauseMs = math.max(0, state.pauseUntil - now),
}
`;

const LEADER = `
local leader
for _, member in ipairs(members) do
  if member.id == state.leader and member.enforces and member.seen + ${SILENT_MS} > now then leader = member end
end
if not leader and me.enforces then leader, state.leader = me, me.id end
if me.enforces and (not state.limit or (leader == me and request.advice)) then
  state.limit, state.advice = request.limit, request.advice
end
reply.advice = state.advice
if ARGV[2] ~= '' and isBooked then
  local length = redis.call('RPUSH', KEYS[2], string.format('%d ', now) .. ARGV[2])
  if length == 1 and leader ~= me then redis.call('PEXPIRE', KEYS[2], ${LEASE_MS}) end
  if length > ${MOST_BATCHES} then redis.call('LPOP', KEYS[2]) end
end
if leader == me then
  local batches = redis.call('LPOP', KEYS[2], ${MOST_BATCHES})
  reply.batches, reply.heardUntil = batches and #batches > 0 and batches or nil, now
  for _, member in ipairs(members) do
    if member.enforces and member.demand > 0 and member.seen > now - 3 * intervalMs then
      reply.heardUntil = math.min(reply.heardUntil, member.seen)
    end
  end
end
`;

const SLOTS = `
-- Gives each what it wants, up to one level for all. What cannot be divided evenly goes round with time.
local function fill(total, wants)
  local level, left, hungry = 0, total, 0
  repeat
    level, left, hungry = level + (hungry > 0 and math.floor(left / hungry) or 0), total, 0
    for _, want in ipairs(wants) do
      left = left - math.min(want, level)
      if want > level then hungry = hungry + 1 end
    end
  until hungry == 0 or left < hungry
  local given, turn = {}, math.floor(now / (${ROUND_INTERVALS} * intervalMs) % 1 * hungry)
  for index, want in ipairs(wants) do
    given[index] = math.min(want, level)
    if want > level then
      if turn % hungry < left then given[index] = level + 1 end
      turn = turn + 1
    end
  end
  return given
end

-- By demand first. What nobody wants is spread too, so that a burst needs no round trip.
local function divide(total, demands, mosts)
  local wanted, rooms = 0, {}
  for index, demand in ipairs(demands) do wanted, rooms[index] = wanted + demand, mosts[index] - demand end
  if wanted > total then
    reply.isContended = true
    return fill(total, demands)
  end
  local given = fill(total - wanted, rooms)
  for index, demand in ipairs(demands) do given[index] = given[index] + demand end
  return given
end

reply.isContended = false
local demands, mosts, mine, free = {}, {}, 0, cap
local isLight = false
if state.limit then
  local wanted = 0
  for index, member in ipairs(members) do
    demands[index], mosts[index] = member.enforces and member.demand or 0, member.enforces and member.most or 0
    wanted = wanted + demands[index]
  end
  -- A learned limit that the fleet does not fill must make nobody wait, even with fewer slots than members.
  isLight, mosts = wanted <= state.limit, divide(state.limit, demands, mosts)
end
local freeOfLearned = me.enforces and not isLight and state.limit or ${UNLIMITED}
for index, member in ipairs(members) do
  if not member.enforces then mosts[index] = member.most
  elseif isLight then mosts[index] = math.max(mosts[index], math.min(member.most, member.demand + 1)) end
  demands[index] = math.min(member.demand, mosts[index])
  if member == me then mine = index
  else
    free = free - member.held
    if member.enforces and me.enforces and not isLight then freeOfLearned = freeOfLearned - member.held end
  end
end
local targets = cap < ${UNLIMITED} and divide(cap, demands, mosts) or mosts
-- Unlike the cap, the learned limit takes nothing from one member because another is slow to give way.
free = math.min(free, math.max(request.share, freeOfLearned))
if isYoung and cap < ${UNLIMITED} then free = math.min(free, math.max(request.share, request.least)) end
reply.share = math.max(0, math.min(isRegrouping and request.share or targets[mine], free))
me.held = math.max(me.held, reply.share)

local inUse = 0
for index, member in ipairs(members) do
  if member.enforces and member ~= me then inUse = inUse + math.min(member.demand, targets[index]) end
end
local myUse = math.max(1, math.min(me.demand, targets[mine]))
reply.part = myUse / (inUse + myUse)
`;

const QUOTAS = `
local isClaiming = false
for unit, claim in pairs(request.claims) do
  me.credit[unit] = claim.keep
  isClaiming = isClaiming or claim.need > 0 or #claim.used > 0
  if isBooked then
    for _, use in ipairs(claim.used) do book(unit, now + 1 - use[1], use[2]) end
    for _, refund in ipairs(claim.refunds) do book(unit, refund[1], -refund[2]) end
  end
end
me.isClaiming = isClaiming or nil

local out, setAside, claimants = {}, {}, 0
reply.isScarce = false
for _, member in ipairs(members) do
  for unit, amount in pairs(member.credit) do out[unit] = (out[unit] or 0) + amount end
  if member.isClaiming or member == me then claimants = claimants + 1 end
  if member.since and member ~= me and member.seen + ${SILENT_MS} > now then
    reply.isScarce = true
    -- Those that have waited longer come first, or a costly task would never get its turn.
    if not me.since or member.since < me.since then
      for unit, amount in pairs(member.asks) do setAside[unit] = (setAside[unit] or 0) + amount end
    end
  end
end

local rooms, fair, quotas, roomInMs = {}, {}, {}, ${UNLIMITED}
for id, ledger in pairs(state.ledgers) do
  local slices, quota, unit = ledger.slices, lowest[id], ledger.unit
  while slices[1] and slices[1][1] + ledger.perMs <= now do table.remove(slices, 1) end
  if quota then
    local used = 0
    for _, slice in ipairs(slices) do used = used + slice[2] end
    if slides[id] or not allKnowBuckets then quota.shape, ledger.bucket = nil, nil
    else
      ledger.bucket = ledger.bucket or { level = used, at = now, emptyAt = 0 }
      used, ledger.bucket.rate = ledger.bucket.level, quota.limit / quota.perMs
    end
    quota.used = used + (out[unit] or 0)
    quotas[#quotas + 1] = quota
    rooms[unit] = math.min(rooms[unit] or quota.limit, quota.limit - quota.used - (setAside[unit] or 0))
    fair[unit] = math.min(fair[unit] or quota.limit, math.ceil(quota.limit / claimants))
    if ledger.bucket then
      local claim = request.claims[unit]
      local short = (claim and claim.need - claim.keep or 0) + quota.used - quota.limit
      if short > 0 then roomInMs = math.min(roomInMs, short / ledger.bucket.rate) end
    elseif slices[1] then roomInMs = math.min(roomInMs, slices[1][1] + ledger.perMs - now) end
  elseif not slices[1] then state.ledgers[id] = nil end
end

-- A task needs all its units. Two members that each held a part could wait for each other for ever.
local asks, fits = {}, not isRegrouping and not isAnyAlone and not isYoung
for unit, claim in pairs(request.claims) do
  if rooms[unit] then
    asks[unit] = math.max(0, math.max(claim.need, math.min(claim.want, fair[unit])) - claim.keep)
    if claim.need > claim.keep + math.max(0, rooms[unit]) + 1e-6 then fits = false end
  end
end
if fits then
  me.since, me.asks, reply.credit = nil, nil, {}
  for unit, ask in pairs(asks) do
    reply.credit[unit] = math.max(0, math.min(ask, rooms[unit]))
    me.credit[unit] = me.credit[unit] + reply.credit[unit]
  end
  for _, quota in ipairs(quotas) do quota.used = quota.used + (reply.credit[quota.unit or ''] or 0) end
else
  me.since, me.asks, reply.isScarce, reply.roomInMs = me.since or now, asks, true, roomInMs
end
reply.quotas = quotas[1] and quotas or nil
`;

const CLOSE = `
if request.leaves then
  table.remove(members, mine)
  if isRegrouping and not me.isNew and state.expected < ${UNLIMITED} then state.expected = state.expected - 1 end
end
save()
return cjson.encode(reply)
`;

export const SYNC_SOURCE = [OPEN, MEMBERS, LEADER, SLOTS, QUOTAS, CLOSE].join('');

export const sync = defineScript(SYNC_SOURCE);
