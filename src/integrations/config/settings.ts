import { badConfig, type Entry, type Section } from './ini-file.ts';
import {
  type ControllerSection,
  type DatabaseSection,
  interpret,
  isAmbiguousNumber,
  KEYS,
  KINDS,
  type Kind,
  keyOf,
  type LaneSection,
  ORDERED,
  type WorkerSection,
} from './keys.ts';
import { nearest } from './spelling.ts';

/** What a file says, checked key by key. */
export interface Settings {
  readonly database: DatabaseSection;
  readonly worker: WorkerSection;
  readonly controller: ControllerSection;
  readonly lanes: ReadonlyMap<string, LaneSection>;
}

type Values = Map<string, { readonly value: unknown; readonly line: number }>;
type Complain = (line: number, problem: string) => void;

const MOST_PROBLEMS = 10;
const LANE_TITLE = /^lane(?:\s*[.:]|\s)\s*(.*)$/i;

export const shorten = (text: string): string => (text.length > 60 ? `${text.slice(0, 60)}...` : text);
const firstWord = (title: string): string => /^[\w-]*/.exec(title.toLowerCase())?.[0] ?? '';
export const header = (kind: Kind): string => (kind === 'lane' ? '[lane.NAME]' : `[${kind}]`);
const homeOf = (key: string): Kind | undefined => KINDS.find((kind) => KEYS[kind].has(key));

/** Nothing for another program's section. */
export function kindOf({ title, wellFormed }: Section): Kind | undefined {
  if (!wellFormed) return undefined;
  return LANE_TITLE.test(title) ? 'lane' : KINDS.find((kind) => kind === title.toLowerCase());
}

function laneNameOf({ title, line }: Section, complain: Complain): string {
  const name = (LANE_TITLE.exec(title)?.[1] ?? '').replace(/^(["'])(.*)\1$/, '$2');
  if (name === '') complain(line, "A lane's section needs its name, as in [lane.emails].");
  if (name.includes('\uFFFD')) complain(line, "This lane's name is not UTF-8 text. Save the file as UTF-8.");
  return name;
}

/** Leaves another program's section alone, unless it is plainly one of ours gone wrong. */
function checkForeign(section: Section, present: ReadonlySet<Kind | undefined>, complain: Complain): void {
  const { title, line, entries, wellFormed } = section;
  if (line === 0) {
    for (const entry of entries) {
      const home = homeOf(entry.key);
      // A key of one word, such as mode, may as well be another program's.
      if (home && entry.key.includes('_'))
        complain(entry.line, `${entry.key} is in no section. Put it under ${header(home)}.`);
    }
    return;
  }
  const meant = nearest(firstWord(title), KINDS) as Kind | undefined;
  const keysOfOurs = meant && entries.some(({ key }) => KEYS[meant].has(key));
  if (!meant || !(keysOfOurs || (!wellFormed && meant === firstWord(title)))) return;
  if (!wellFormed) complain(line, `This is not a section title. Write ${header(meant)} on a line of its own.`);
  else if (meant === 'lane' ? title.includes('.') : nearest(title.toLowerCase(), [meant]) && !present.has(meant)) {
    complain(line, `[${shorten(title)}] holds flyball's keys, but is not its section. Did you mean ${header(meant)}?`);
  }
}

function describeStrayLine(kind: Kind, key: string): string {
  // Only the first word: the rest of a stray line may be a secret.
  const word = shorten(key.split(/\s/, 1)[0] as string);
  const known = [...KEYS[kind].keys()];
  if (known.includes(word)) return `${word} needs an equals sign before its value.`;
  const [home, meant] = [homeOf(key), nearest(key, known)];
  if (home) return `${key} belongs under ${header(home)}, not ${header(kind)}.`;
  return `${header(kind)} has no key "${word}". ${meant ? `Did you mean ${meant}?` : `It takes: ${known.join(', ')}.`}`;
}

function readEntry(kind: Kind, { line, key, value: text }: Entry, values: Values, complain: Complain): void {
  const known = KEYS[kind].get(key);
  if (!known || text === undefined) return complain(line, describeStrayLine(kind, key));
  const { option, rule } = known;
  const value = interpret(text, rule);
  const earlier = values.get(option);
  if (!rule.accepts(value)) {
    complain(line, `${key} is ${text === '' ? 'empty' : JSON.stringify(shorten(text))}, but must be ${rule.expected}.`);
  } else if (isAmbiguousNumber(text)) {
    complain(
      line,
      `${key} is ${text}, which could mean ${Number(text)} or ${text.replace('.', '')}. Write it another way.`,
    );
  } else if (earlier && earlier.value !== value) {
    complain(line, `${key} is ${text} here, but ${String(earlier.value)} on line ${earlier.line}. Keep one.`);
  } else {
    values.set(option, { value, line });
  }
}

function checkOrder(values: Values, complain: Complain): void {
  for (const [lowOption, highOption] of ORDERED) {
    const [low, high] = [values.get(lowOption), values.get(highOption)];
    if (!low || !high || Number(low.value) <= Number(high.value)) continue;
    const clash = `${keyOf(lowOption)} (${Number(low.value)}) is above ${keyOf(highOption)} (${Number(high.value)})`;
    complain(low.line, `${clash}. Lower the first or raise the second.`);
  }
}

const plain = (values: Values | undefined): object =>
  Object.fromEntries([...(values ?? [])].map(([option, { value }]) => [option, value]));

/** Throws one error that lists what is wrong, line by line. `source` names the file in it. */
export function parseSettings(sections: readonly Section[], source: string): Settings {
  const problems: string[] = [];
  const complain: Complain = (line, problem) => problems.push(`${source}:${line}: ${problem}`);
  const present = new Set(sections.map(kindOf));
  const general = new Map<string, Values>();
  const lanes = new Map<string, Values>();

  for (const section of sections) {
    const kind = kindOf(section);
    if (!kind) {
      checkForeign(section, present, complain);
      continue;
    }
    const [shelf, name] = kind === 'lane' ? [lanes, laneNameOf(section, complain)] : [general, kind];
    const values: Values = shelf.get(name) ?? new Map();
    shelf.set(name, values);
    for (const entry of section.entries) readEntry(kind, entry, values, complain);
  }
  for (const values of [...general.values(), ...lanes.values()]) checkOrder(values, complain);

  if (problems.length > 0) {
    const more = problems.length > MOST_PROBLEMS ? [`... and ${problems.length - MOST_PROBLEMS} more.`] : [];
    throw badConfig([...problems.slice(0, MOST_PROBLEMS), ...more].join('\n'));
  }
  return {
    database: plain(general.get('database')),
    worker: plain(general.get('worker')),
    controller: plain(general.get('controller')),
    lanes: new Map([...lanes].map(([name, values]) => [name, plain(values)])),
  };
}
