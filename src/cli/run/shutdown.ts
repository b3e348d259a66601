import { constants } from 'node:os';
import type { Logger } from 'pino';
import type { Controller } from '../../core/index.ts';
import { within } from '../../support/within.ts';
import { FlyballError } from '../../support/errors.ts';
import { systemClock } from '../../support/clock.ts';
import { causeOf } from './load.ts';

/** After the drain, the module's own output and handlers get this long; its open sockets would last for ever. */
const LINGER_MS = 1000;

/** Under npx or an npm script one Ctrl-C comes twice: from the terminal, and passed on by npm. */
const ECHO_MS = 500;

/** A loop that feeds a limiter ends this way when the limiter closes under it. */
export const isClosedError = (error: unknown): boolean =>
  error instanceof FlyballError && error.code === 'FLYBALL_CLOSED';

/** Ends the process: by a drain on the first signal, and at once on the second. */
export class Shutdown {
  /** The module's own `close`, called after the drain. */
  afterDrain: (() => unknown) | undefined;
  readonly #controller: Controller;
  readonly #log: Logger;
  readonly #timeoutMs: number;
  #stopping: Promise<void> | undefined;
  #firstSignal: { readonly signal: string; readonly at: number } | undefined;

  constructor(controller: Controller, log: Logger, timeoutMs: number) {
    this.#controller = controller;
    this.#log = log;
    this.#timeoutMs = timeoutMs;
    for (const signal of ['SIGTERM', 'SIGINT'] as const) process.on(signal, () => this.#onSignal(signal));
  }

  get hasBegun(): boolean {
    return this.#stopping !== undefined;
  }

  begin(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  #onSignal(signal: 'SIGTERM' | 'SIGINT'): void {
    const [first, now] = [this.#firstSignal, systemClock.now()];
    if (first) {
      const mayEcho = signal === 'SIGINT' && first.signal === signal && process.env.npm_command !== undefined;
      if (mayEcho && now - first.at < ECHO_MS) return;
      this.#log.warn({ event: 'forced', signal }, `${signal} again: exiting now. Running work is abandoned.`);
      process.exit(128 + constants.signals[signal]);
    }
    this.#firstSignal = { signal, at: now };
    const message = `${signal}: draining for up to ${this.#timeoutMs / 1000} s. A second signal exits at once.`;
    this.#log.info({ event: 'draining', signal }, message);
    void this.begin();
  }

  async #stop(): Promise<void> {
    // A crash now would lose the work that the drain is there to save.
    process.on('unhandledRejection', (error) => isClosedError(error) || this.#fail(causeOf(error)));
    const deadline = systemClock.now() + this.#timeoutMs;
    const failed = (error: unknown): void => this.#fail(`Could not stop cleanly: ${causeOf(error)}`);
    try {
      const { running, waiting } = await this.#controller.close({ timeoutMs: this.#timeoutMs });
      if (running + waiting > 0) {
        this.#fail(`The drain timed out with ${running} running and ${waiting} not started. Raise --drain-timeout.`);
      }
    } catch (error) {
      failed(error);
    }
    try {
      const patienceMs = Math.max(LINGER_MS, deadline - systemClock.now());
      const closed = await within(systemClock, patienceMs, Promise.resolve(this.afterDrain?.()));
      if (!closed) this.#fail("The module's close() did not finish in time.");
    } catch (error) {
      failed(error);
    }
    if (this.#firstSignal) this.#log.info({ event: 'stopped' }, 'Stopped.');
    systemClock.after(LINGER_MS, () => process.exit(), true);
  }

  #fail(message: string): void {
    this.#log.error({ event: 'stop-failed' }, message);
    process.exitCode = 1;
  }
}
