import type { Explanation, Outcome } from '../laws/law.ts';
import { messageOf } from '../support/errors.ts';
import type { Mode } from '../support/mode.ts';
import type { Notice } from '../support/notice.ts';
import { callback, checkValue, oneOf } from '../support/option-checks.ts';

/** A change of limit, or (with `from` equal to `to`) a change in why it holds still. */
export interface Decision extends Explanation {
  readonly lane: string;
  /** Set if it is a cut of one key's limit, in a keyed limiter. */
  readonly key?: string | undefined;
  /** Set if it is a switch to this mode. */
  readonly mode?: Mode | undefined;
  readonly from: number;
  readonly to: number;
  /** False in `observe` mode, where `from` is the real limit and `to` the advised one. */
  readonly applied: boolean;
  /** True if neither the bound nor the limit that the law believes in has changed, as in a probe. */
  readonly routine?: boolean;
  /** Epoch ms. */
  readonly at: number;
}

export interface FinishedTask {
  readonly lane: string;
  readonly outcome: Outcome;
  /** How long the handler ran. */
  readonly serviceMs: number;
  /** From submitted to finished. */
  readonly residenceMs: number;
}

/** Why a limiter rejected calls without running them: `maxWaiting`, `maxWaitMs` or `giveUpAfterMs`. */
export type ShedReason = 'queueFull' | 'waitTooLong' | 'outage';

export interface ShedCalls {
  readonly lane: string;
  readonly reason: ShedReason;
  readonly calls: number;
}

export interface ControllerEvents {
  decision: Decision;
  /** Something to act on. With no listener it goes to `process.emitWarning`. */
  warning: Notice;
  /** The same warnings, for counting: listening here does not keep them from `process.emitWarning`. */
  warned: Notice;
  /** Routine news for a log. */
  notice: Notice;
  task: FinishedTask;
  shed: ShedCalls;
}

export type Listener<Name extends keyof ControllerEvents> = (event: ControllerEvents[Name]) => unknown;

/** With no listener, one kind of warning is printed this often at most. */
const REPEAT_MS = 60_000;
/** Kinds of warning remembered; past it the memory starts afresh. */
const MOST_REMEMBERED = 1000;

/** Unlike an EventEmitter, it isolates listeners: one that throws or rejects harms neither admission nor the others. */
export class Events {
  /** Each list is replaced, never changed, so a listener may leave while it is called. */
  readonly listeners: { [Name in keyof ControllerEvents]: readonly Listener<Name>[] } = {
    decision: [],
    warning: [],
    warned: [],
    notice: [],
    task: [],
    shed: [],
  };
  readonly #seenAt = new Map<string, number>();
  protected readonly now: () => number;

  constructor(now: () => number) {
    this.now = now;
  }

  on<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): () => void {
    checkValue('The event', name, oneOf(...Object.keys(this.listeners)));
    checkValue('The listener', listener, callback);
    const lists: Record<Name, readonly Listener<Name>[]> = this.listeners;
    lists[name] = [...lists[name], listener];
    return () => this.off(name, listener);
  }

  off<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): void {
    const lists: Record<Name, readonly Listener<Name>[]> = this.listeners;
    lists[name] = lists[name].filter((other) => other !== listener);
  }

  emit<Name extends keyof ControllerEvents>(name: Name, event: ControllerEvents[Name]): void {
    for (const listener of this.listeners[name]) {
      try {
        const returned = listener(event);
        if (returned instanceof Promise) returned.catch((error: unknown) => this.#listenerFailed(name, error));
      } catch (error) {
        this.#listenerFailed(name, error);
      }
    }
  }

  warn(warning: Notice): void {
    if (this.listeners.warning.length > 0) this.emit('warning', warning);
    else this.#print(warning);
    this.emit('warned', warning);
  }

  /** For a fault that can recur with every task: once a minute for each code and lane, also to listeners. */
  warnSparingly(warning: Notice): void {
    if (this.#isNews('raised', warning)) this.warn(warning);
  }

  #listenerFailed(name: string, error: unknown): void {
    const warning: Notice = {
      code: 'FLYBALL_LISTENER_FAILED',
      message: `A ${name} listener threw: ${messageOf(error)}`,
    };
    if (name === 'warning' || name === 'warned') this.#print(warning);
    else this.warnSparingly(warning);
  }

  #print(warning: Notice): void {
    if (this.#isNews('printed', warning))
      process.emitWarning(warning.message, { type: 'FlyballWarning', code: warning.code });
  }

  #isNews(step: 'raised' | 'printed', { code, lane = '' }: Notice): boolean {
    const key = `${step} ${code} ${lane}`;
    const now = this.now();
    if (now - (this.#seenAt.get(key) ?? -Infinity) < REPEAT_MS) return false;
    if (this.#seenAt.size >= MOST_REMEMBERED) this.#seenAt.clear();
    this.#seenAt.set(key, now);
    return true;
  }
}
