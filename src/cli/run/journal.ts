import type { Logger } from 'pino';
import type { Controller, Decision } from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';
import type { Clock } from '../../support/clock.ts';
import { Digest } from './digest.ts';

/** Even the limit that a law believes in wanders. A move within this factor of the last one logged is no news. */
const NEWS_FACTOR = 1.5;
/** Lanes remembered; past it the memory starts afresh. */
const MOST_REMEMBERED = 1000;

function describe({ lane, from, to, applied, boundBy, reason }: Decision): string {
  const enforced = from === to ? `holds ${to}` : `${from} -> ${to}`;
  const observed = from === to ? `would hold ${to}` : `would go ${from} -> ${to}`;
  return `${lane}: ${applied ? enforced : observed} (${boundBy}) ${reason}`;
}

function decisionDigest(log: Logger, clock: Clock): Digest<Decision> {
  const logged = new Map<string, Decision>();
  const isNews = ({ lane, to, boundBy }: Decision): boolean => {
    const last = logged.get(lane);
    return last?.boundBy !== boundBy || Math.max(to, last.to) >= NEWS_FACTOR * Math.min(to, last.to);
  };
  return new Digest(clock, {
    isNews,
    write(decision) {
      const { lane, to, applied, boundBy, reason, evidence } = decision;
      const last = logged.get(lane);
      if (!isNews(decision)) return;
      if (logged.size >= MOST_REMEMBERED) logged.clear();
      logged.set(lane, decision);
      // Each line starts where the one before it ended, whatever was left out between them.
      const from = applied ? (last?.to ?? decision.from) : decision.from;
      const fields = { event: 'decision', lane, from, to, applied, boundBy, reason, evidence };
      log.info(fields, describe({ ...decision, from }));
    },
    leftOut: (count) => log.info({ event: 'left-out', count }, `${count} decisions of other lanes were left out.`),
  });
}

function noticeDigest(log: Logger, clock: Clock, level: 'info' | 'warn', event: string): Digest<Notice> {
  return new Digest(clock, {
    // A warning may also carry the user's job, which must not be logged.
    write({ code, message, lane, evidence }, repeats) {
      const more = repeats > 0 ? ` (and ${repeats} like it)` : '';
      log[level]({ event, code, lane, evidence }, message + more);
    },
    leftOut: (count) => log[level]({ event: 'left-out', count }, `${count} further ${event}s were left out.`),
  });
}

/** Logs a controller's events, never as a flood. Returns a function that writes what is still held back. */
export function keepJournal(controller: Controller, log: Logger, clock: Clock): () => void {
  const decisions = decisionDigest(log, clock);
  const warnings = noticeDigest(log, clock, 'warn', 'warning');
  const notices = noticeDigest(log, clock, 'info', 'notice');
  controller.on('decision', (decision) => {
    // A key may be a customer's token.
    if (decision.key !== undefined) return;
    if (log.isLevelEnabled('debug')) log.debug({ event: 'decision', ...decision }, describe(decision));
    else if (!decision.routine) decisions.add(decision.lane, decision);
  });
  controller.on('warning', (warning) => warnings.add(`${warning.code} ${warning.lane}`, warning));
  controller.on('notice', (notice) => notices.add(notice.message, notice));
  return () => {
    for (const digest of [decisions, warnings, notices]) digest.flush();
  };
}
