// The reasons and the warnings that a member gives.
import type { Advice, Explanation } from '../../laws/law.ts';
import type { Notice } from '../../support/notice.ts';
import { describeQuota, type SharedSnapshot } from '../../core/index.ts';
import { messageOf } from '../../support/errors.ts';
import type { SharedQuota } from './leased-account.ts';
import { type Reply, type Terms, UNLIMITED } from './protocol.ts';

export function explainNoLease(members: number): Explanation {
  const reason = 'It starts nothing until Redis has renewed its share of the shared limit.';
  return { boundBy: 'ceiling', reason, evidence: { members } };
}

function describeTerms({ cap = UNLIMITED, quotas }: Terms): string {
  const parts = [...(cap < UNLIMITED ? [`${cap} at once`] : []), ...quotas.map(describeQuota).sort()];
  return parts.join(', ') || 'no limit';
}

export function explainPause(leftMs: number): Explanation {
  const reason = 'The downstream asked one of the processes that share this limit for a pause, with Retry-After.';
  return { boundBy: 'quota', reason, evidence: { retryAfterMs: Math.ceil(leftMs) } };
}

export function explainQuota(quotas: readonly SharedQuota[], isReachable: boolean): Explanation {
  const quota = quotas.reduce((a, b) => (a.limit - (a.used ?? 0) <= b.limit - (b.used ?? 0) ? a : b));
  const { limit, perMs, used = 0 } = quota;
  const why = isReachable ? 'has no room for the next task' : 'cannot be drawn on while Redis is away';
  const reason = `The shared quota of ${describeQuota(quota)} ${why}.`;
  return { boundBy: 'quota', reason, evidence: { used, limit, perMs } };
}

/** `learned` is given if the fleet's law sets the limit, and not its `maxConcurrency`. */
export function explainShare(
  { limit = UNLIMITED, share, members, reachable }: SharedSnapshot,
  learned?: Advice,
): Explanation {
  const evidence = { ...learned?.evidence, share, sharedLimit: limit, members };
  if (!reachable) return { boundBy: 'ceiling', reason: 'Redis is away, so it keeps to its last share.', evidence };
  if (learned) return { boundBy: learned.boundBy ?? 'downstream', reason: learned.reason, evidence };
  if (limit === UNLIMITED) return explainNoLease(members);
  return { boundBy: 'ceiling', reason: `It has its share of the shared maxConcurrency, ${limit}.`, evidence };
}

export function awayWarning(lane: string, cause: unknown, share: number, needsCredit: boolean): Notice {
  const goesOn = needsCredit ? 'uses only the quota that it has leased' : `runs at most ${share} at once`;
  const effect = share === 0 ? 'starts nothing' : goesOn;
  const message = `Lane "${lane}" cannot use Redis, and ${effect} until it can: ${messageOf(cause)}`;
  return { code: 'FLYBALL_SHARED_UNREACHABLE', lane, message, evidence: { share } };
}

export function disagreementWarning(lane: string, own: string, { cap, quotas = [] }: Reply): Notice {
  const [mine, lowest] = [describeTerms(JSON.parse(own) as Terms), describeTerms({ cap, quotas })];
  const message = `The processes that share "${lane}" give different numbers, so all use the lowest: ${lowest}. This one gives ${mine}. Give them the same.`;
  return { code: 'FLYBALL_SHARED_DISAGREES', lane, message };
}
