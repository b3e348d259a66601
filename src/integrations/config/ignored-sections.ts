import type { Notice } from '../../support/notice.ts';
import type { Entry, Section } from './ini-file.ts';
import { interpret, KEYS, type Kind, KINDS } from './keys.ts';
import { header, kindOf, shorten } from './settings.ts';

/** Words that people put before a lane's name, as in [worker.reports] or [flyball.lane.reports]. */
const PREFIXES = /^(?:(?:flyball|workers?|lanes?|queues?)(?:\s*[.:/]\s*|\s+|$))+/i;
/** Titles that stand for every lane. */
const GENERAL = ['', 'default', 'defaults'];
const MOST_WARNINGS = 10;

/** A key of one word, such as mode, is ours only if its value is. Every program has a version. */
function homeOf({ key, value = '' }: Entry): Kind | undefined {
  return KINDS.find((kind) => {
    const rule = KEYS[kind].get(key)?.rule;
    return kind !== 'flyball' && rule && (key.includes('_') || rule.accepts(interpret(value, rule)));
  });
}

function likelyTitle({ title }: Section, entry: Entry): string {
  const name = title.replace(/\].*/, '').replace(PREFIXES, '');
  const isOfLane = KEYS.lane.has(entry.key) && !GENERAL.includes(name.toLowerCase());
  return isOfLane ? `[lane.${shorten(name)}]` : header(homeOf(entry) as Kind);
}

/** Sections that flyball does not read, though they hold its keys. They may be another program's, so they load. */
export function ignoredSections(sections: readonly Section[], source: string): Notice[] {
  const messages = sections.flatMap((section) => {
    const ours = kindOf(section) ? [] : section.entries.filter(homeOf);
    if (ours[0] === undefined) return [];
    const keys = [...new Set(ours.map(({ key }) => key))].join(', ');
    const meant = [...new Set(ours.map((entry) => likelyTitle(section, entry)))].join(' and ');
    const place = section.line === 0 ? 'what comes before the first section' : `[${shorten(section.title)}]`;
    return `${source}:${section.line || ours[0].line}: flyball does not read ${place}, so it ignores ${keys} there. Did you mean ${meant}?`;
  });
  const more = messages.length - MOST_WARNINGS;
  if (more > 0) messages.splice(MOST_WARNINGS, more, `${source}: ${more} more sections are ignored in the same way.`);
  return messages.map((message) => ({ code: 'FLYBALL_CONFIG_SECTION_IGNORED', message }));
}
