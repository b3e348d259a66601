import { fromLesson, type KeyLesson, knowledgeOf, LEARNED_VERSION, toLesson } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import { type Linked, LinkedList } from '../../support/linked-list.ts';
import { KeyLane, type KeyOwner, type SavedKey } from './key-lane.ts';

/** This many of the keys that were last busy keep their lanes, so that a key in steady use loses nothing between calls. */
const MOST_RECENT = 128;

/** This many of the keys that were last used are handed on to a later run. */
const MOST_LESSONS = 1000;

/** It has a lane while it is in the list of busy or of recent keys, and otherwise what was saved. */
interface Entry extends Linked<Entry> {
  readonly key: string;
  list: LinkedList<Entry>;
  lane: KeyLane | undefined;
  saved: SavedKey | undefined;
}

/** A limiter's keys. Each goes from busy to recent to saved, and is forgotten beyond `maxKeys`. All steps are O(1). */
export class KeyTable {
  readonly #owner: KeyOwner;
  readonly #maxKeys: number;
  /** Bounded by `maxKeys`, or by the number of busy keys if that is more. */
  readonly #entries = new Map<string, Entry>();
  readonly #busy = new LinkedList<Entry>();
  readonly #recent = new LinkedList<Entry>();
  readonly #saved = new LinkedList<Entry>();

  constructor(owner: KeyOwner, maxKeys: number) {
    this.#owner = owner;
    this.#maxKeys = maxKeys;
  }

  get size(): number {
    return this.#entries.size;
  }

  get busyCount(): number {
    return this.#busy.size;
  }

  /** The key counts as busy until `rest`. */
  open(key: string): KeyLane {
    const found = this.#entries.get(key);
    const lane = found?.lane ?? new KeyLane(key, this.#owner, found?.saved);
    if (found === undefined) {
      const entry = { key, list: this.#busy, lane, saved: undefined, previous: undefined, next: undefined };
      this.#entries.set(key, entry);
      this.#busy.push(entry);
      this.#forgetSurplus();
    } else if (found.list !== this.#busy) {
      found.lane = lane;
      found.saved = undefined;
      this.#move(found, this.#busy);
    }
    return lane;
  }

  /** A lane to look at, which changes nothing. */
  peek(key: string): KeyLane | undefined {
    const entry = this.#entries.get(key);
    return entry && (entry.lane ?? new KeyLane(key, this.#owner, entry.saved));
  }

  rest(lane: KeyLane): void {
    const entry = this.#entries.get(lane.key);
    if (entry?.lane !== lane || entry.list !== this.#busy) return;
    this.#move(entry, this.#recent);
    this.#forgetSurplus();
    const oldest = this.#recent.first;
    if (oldest === undefined || this.#recent.size <= MOST_RECENT) return;
    oldest.saved = oldest.lane?.save();
    oldest.lane?.dispatcher.lane.gates.shared?.close();
    oldest.lane = undefined;
    this.#move(oldest, this.#saved);
  }

  busy(): KeyLane[] {
    return this.#busy.toArray().map(({ lane }) => lane!);
  }

  recent(): KeyLane[] {
    return this.#recent.toArray().map(({ lane }) => lane!);
  }

  saved(): SavedKey[] {
    return this.#saved.toArray().map(({ saved }) => saved!);
  }

  /** The least recently used comes first. */
  lessons(clock: Clock): KeyLesson[] {
    const entries = [...this.#saved.toArray(), ...this.#recent.toArray(), ...this.#busy.toArray()];
    return entries.slice(-MOST_LESSONS).map(({ key, lane, saved }) => ({
      ...(saved?.lesson ?? toLesson(saved ?? knowledgeOf(lane!.dispatcher.lane), clock)),
      key,
    }));
  }

  recall(lessons: readonly KeyLesson[], clock: Clock): void {
    for (const lesson of lessons) {
      const { key } = lesson;
      const lane = this.#entries.get(key)?.lane?.dispatcher.lane;
      // Its first call came while the store was read.
      lane?.memory.recall({ ...lesson, version: LEARNED_VERSION });
      const known = this.#entries.has(key) ? undefined : fromLesson(lesson, this.#owner.keySettings, clock);
      if (known === undefined) continue;
      const saved = { ...known, lesson, starts: 0, outage: undefined, guard: undefined };
      const entry = { key, list: this.#saved, lane: undefined, saved, previous: undefined, next: undefined };
      this.#entries.set(key, entry);
      this.#saved.push(entry);
    }
    this.#forgetSurplus();
  }

  #move(entry: Entry, list: LinkedList<Entry>): void {
    entry.list.remove(entry);
    entry.list = list;
    list.push(entry);
  }

  #forgetSurplus(): void {
    while (this.#entries.size > this.#maxKeys) {
      const oldest = this.#saved.first ?? this.#recent.first;
      if (oldest === undefined) return;
      oldest.lane?.dispatcher.lane.gates.shared?.close();
      oldest.list.remove(oldest);
      this.#entries.delete(oldest.key);
    }
  }
}
