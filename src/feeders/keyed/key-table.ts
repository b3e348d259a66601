import { FlyballError } from '../../support/errors.ts';
import { Heap } from '../../support/heap.ts';
import { LinkedList } from '../../support/linked-list.ts';
import { KeyLane, type KeyOwner } from './key-lane.ts';

/** This many of the keys that were last busy are watched for trouble, and keep their last error and their place in a fleet. */
const MOST_RECENT = 128;

/**
 * A limiter's keys. Each goes from busy to recent to idle, and beyond `maxKeys` the one idle longest is forgotten.
 * A key with a quota or a wait in force is kept until that ends.
 */
export class KeyTable {
  readonly #owner: KeyOwner;
  readonly #maxKeys: number;
  /** Bounded by `maxKeys` and the number of busy keys together. */
  readonly #keys = new Map<string, KeyLane>();
  readonly #busy = new LinkedList<KeyLane>();
  readonly #recent = new LinkedList<KeyLane>();
  readonly #idle = new LinkedList<KeyLane>();
  /** By the time from which they may be forgotten. */
  readonly #kept = new Heap<KeyLane>();

  constructor(owner: KeyOwner, maxKeys: number) {
    this.#owner = owner;
    this.#maxKeys = maxKeys;
  }

  get size(): number {
    return this.#keys.size;
  }

  get(key: string): KeyLane | undefined {
    return this.#keys.get(key);
  }

  /** The key counts as busy until `rest`. It throws if there is no room for a new one. */
  open(key: string): KeyLane {
    const lane = this.#keys.get(key) ?? this.#add(key);
    if (lane.list !== this.#busy) this.#move(lane, this.#busy);
    return lane;
  }

  rest(lane: KeyLane): void {
    if (lane.list !== this.#busy) return;
    this.#move(lane, this.#recent);
    if (this.#keys.size > this.#maxKeys) this.#shrinkTo(this.#maxKeys);
    if (this.#recent.size > MOST_RECENT) this.#retire(this.#recent.first!, this.#idle);
  }

  busy(): KeyLane[] {
    return this.#busy.toArray();
  }

  recent(): KeyLane[] {
    return this.#recent.toArray();
  }

  /** The least recently used comes first. */
  all(): KeyLane[] {
    const kept = this.#kept.size > 0 ? [...this.#keys.values()].filter((lane) => lane.kept !== undefined) : [];
    return [...kept, ...this.#idle.toArray(), ...this.recent(), ...this.busy()];
  }

  /** For a key that only an earlier run has used. Nothing if there is no room. */
  addIdle(key: string): KeyLane | undefined {
    this.#shrinkTo(this.#maxKeys - 1);
    if (this.#keys.size >= this.#maxKeys) return undefined;
    const lane = this.#add(key);
    this.#move(lane, this.#idle);
    return lane;
  }

  #add(key: string): KeyLane {
    this.#shrinkTo(this.#maxKeys - 1);
    if (this.#kept.size >= this.#maxKeys) throw this.#noRoom();
    const lane = new KeyLane(key, this.#owner);
    this.#keys.set(key, lane);
    return lane;
  }

  #move(lane: KeyLane, list: LinkedList<KeyLane> | undefined): void {
    if (lane.kept !== undefined) this.#kept.remove(lane.kept);
    lane.kept = undefined;
    lane.list?.remove(lane);
    lane.list = list;
    list?.push(lane);
  }

  #retire(key: KeyLane, list: LinkedList<KeyLane> | undefined): void {
    this.#move(key, list);
    key.lane.outage?.shrink();
    key.lane.gates.shared?.rest();
  }

  #shrinkTo(most: number): void {
    while (this.#keys.size > most) {
      const now = this.#owner.lane.clock.now();
      const { top } = this.#kept;
      const oldest = top !== undefined && top.key <= now ? top.item : (this.#idle.first ?? this.#recent.first);
      if (oldest === undefined) return;
      this.#retire(oldest, undefined);
      const until = oldest.lane.gates.inForceUntil(now);
      if (until > now) oldest.kept = this.#kept.push(oldest, until);
      else this.#keys.delete(oldest.key);
    }
  }

  #noRoom(): FlyballError {
    const { name, clock } = this.#owner.lane;
    const message = `Lane "${name}" has no room for a new key: its maxKeys of ${this.#maxKeys} all have a quota or a wait in force. Raise maxKeys.`;
    return new FlyballError('FLYBALL_TOO_MANY_KEYS', message, {
      retryAfterMs: Math.ceil(this.#kept.top!.key - clock.now()),
    });
  }
}
