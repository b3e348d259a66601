import type { Clock } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import type { Warnings } from '../support/notice.ts';
import { atOnce } from '../support/option-checks.ts';
import type { CapacitySettings } from './capacity-settings.ts';
import { type Level, UNKNOWN_BYTES } from './memory/look.ts';
import { Ledger } from './memory/ledger.ts';
import { BUFFER_GARBAGE_BYTES, LOOK_MS, type Reading, type SampleRequest, type Sampler } from './readings/reading.ts';
import { MISSING_READINGS, processSampler } from './readings/sampler.ts';

/** A controller, as the monitor sees it. */
export interface WatchingController {
  readonly settings: CapacitySettings;
  readonly events: Warnings;
}

/** A note costs a few microseconds, so there are no more than this in the usual time between two looks. */
const MOST_NOTES = 64;
const REQUIRED = ['cpu', 'heap'] as const;
const OPTIONAL = [
  'memory',
  'processCpu',
  'heapUsed',
  'heapPromoted',
  'heapAllocated',
  'heapAtOnce',
  'offHeapAllocated',
  'offHeapLive',
  'offHeapAtOnce',
] as const;

const isFraction = (value: unknown): boolean => typeof value === 'number' && value >= 0 && value < Infinity;
const knownLimit = (bytes = 0): number => (bytes > 0 && bytes < Infinity ? bytes : UNKNOWN_BYTES);

/** Keyed by clock, since one history cannot follow two. */
const shared = new WeakMap<Clock, ProcessMonitor>();
let hasToldOfMissing = false;

/** One sampler and one ledger, for all the controllers that read this process. */
export class ProcessMonitor {
  /** `observe` lanes have a ledger of their own, so that advising them takes nothing from the others. */
  readonly ledgers = { enforce: new Ledger('enforce'), observe: new Ledger('observe') };
  last: Reading | undefined = undefined;
  readonly #sampler: Sampler;
  /** The controllers that are awake. The tightest of their settings hold. */
  readonly #watchers = new Set<WatchingController>();
  #reader: WatchingController | undefined = undefined;
  #readAt = -Infinity;
  #notes = 0;

  private constructor(sampler: Sampler) {
    this.#sampler = sampler;
  }

  /** A sampler of the user's describes some other process, and so gets a monitor to itself. */
  static for(clock: Clock, sampler: Sampler | undefined): ProcessMonitor {
    if (sampler) return new ProcessMonitor(sampler);
    const monitor = shared.get(clock) ?? new ProcessMonitor(processSampler);
    shared.set(clock, monitor);
    return monitor;
  }

  /** Reads the process and updates the ledgers, unless another controller just has. It only queues wakes. */
  look(watcher: WatchingController, now: number, isPaused: boolean): Reading {
    const isKnown = this.#watchers.has(watcher);
    if (this.last && isKnown && watcher !== this.#reader && now - this.#readAt < LOOK_MS) return this.last;
    this.#watchers.add(watcher);
    [this.#reader, this.#readAt, this.#notes] = [watcher, now, 0];
    const { enforce, observe } = this.ledgers;
    // A forced collection is worth its cost only while an old figure holds work back.
    const reading = this.#read(watcher, isPaused || enforce.holdsWorkBack);
    const levels = this.#levels(reading);
    enforce.look(levels, now);
    observe.look(levels, now);
    return reading;
  }

  /** A busy loop makes looks late. If notes ran out there, collections would hide most of what is allocated. */
  note(now: number): void {
    if (this.#notes >= MOST_NOTES * Math.max(1, (now - this.#readAt) / LOOK_MS)) return;
    this.#notes++;
    this.#sampler.note?.();
  }

  /** One reading for a controller that is asleep. */
  glance(watcher: WatchingController): Reading {
    if (this.last && this.#watchers.size > 0) return this.last;
    this.#watchers.add(watcher);
    const reading = this.#read(watcher, false);
    this.leave(watcher);
    return reading;
  }

  leave(watcher: WatchingController): void {
    this.#watchers.delete(watcher);
    if (this.#reader === watcher) this.#reader = undefined;
  }

  #levels(reading: Reading): [heap: Level, resident: Level] {
    const { heap, heapUsed = heap, heapPromoted = 0, memory = 0, offHeapAllocated = 0 } = reading;
    return [
      {
        limitBytes: knownLimit(reading.heapLimitBytes),
        target: this.#least('heapTarget'),
        pause: this.#least('heapPause'),
        level: heap,
        isFresh: !reading.heapIsOld,
        atMost: heapUsed,
        allocated: heapPromoted,
        allocatedWithGarbage: reading.heapAllocated,
        live: heap,
        garbageBytes: 0,
        atOnce: reading.heapAtOnce ?? heapPromoted,
      },
      {
        limitBytes: knownLimit(reading.memoryLimitBytes),
        target: this.#least('memoryTarget'),
        pause: this.#least('memoryPause'),
        level: memory,
        isFresh: true,
        atMost: memory,
        allocated: offHeapAllocated,
        allocatedWithGarbage: offHeapAllocated,
        live: reading.offHeapLive ?? 0,
        garbageBytes: BUFFER_GARBAGE_BYTES,
        atOnce: reading.offHeapAtOnce ?? offHeapAllocated,
      },
    ];
  }

  #least(key: keyof CapacitySettings): number {
    let least = Infinity;
    for (const { settings } of this.#watchers) least = Math.min(least, settings[key] ?? Infinity);
    return least;
  }

  /** A sampler that throws or talks nonsense leaves the last good reading standing. */
  #read({ events }: WatchingController, refresh: boolean): Reading {
    if (MISSING_READINGS && this.#sampler === processSampler && !hasToldOfMissing) {
      hasToldOfMissing = true;
      events.warnSparingly({ code: 'FLYBALL_READING_MISSING', message: MISSING_READINGS });
    }
    try {
      const request: SampleRequest = { refresh, memoryLimitBytes: this.#least('memoryLimitBytes') };
      const reading = atOnce('sampler', this.#sampler(request));
      const wrong =
        REQUIRED.find((key) => !isFraction(reading[key])) ?? OPTIONAL.find((key) => !isFraction(reading[key] ?? 0));
      if (wrong) throw new TypeError(`it must return fractions, but gave ${wrong} ${reading[wrong]}`);
      this.last = reading;
    } catch (error) {
      const message = `The sampler failed, so its last reading stands: ${messageOf(error)}`;
      events.warnSparingly({ code: 'FLYBALL_SAMPLER_FAILED', message });
      // What it says was allocated has been counted.
      this.last &&= { ...this.last, heapPromoted: 0, offHeapAllocated: 0, heapAllocated: undefined };
    }
    return this.last ?? { cpu: 0, heap: 0 };
  }
}
