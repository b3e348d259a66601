// What the commands that measure something at a terminal have in common.
import { constants } from 'node:os';
import { InvalidArgumentError } from 'commander';
import { messageOf } from '../support/errors.ts';

export const WIDTH = 79;
export const LABEL_WIDTH = 12;

export const count = (value: number): string => value.toLocaleString('en-US');
export const duration = (ms: number | undefined): string =>
  ms === undefined || Number.isNaN(ms) ? '-' : `${count(ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms))} ms`;
export const row = (label: string, ...cells: string[]): string =>
  label.padEnd(LABEL_WIDTH) + cells.map((cell) => cell.padStart(11)).join('');

export function wrap(text: string, width = WIDTH): string[] {
  return text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, 'g')) ?? [];
}

export const wholeNumber =
  (least: number, most: number) =>
  (value: string): number => {
    const number = Number(value);
    if (Number.isInteger(number) && number >= least && number <= most) return number;
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };

export function fail(error: unknown): void {
  console.error(messageOf(error));
  process.exitCode = 1;
}

/** Runs work that Ctrl-C or a closed output asks to stop, and sets the exit code. */
export async function runStoppable(work: (stop: AbortSignal) => Promise<void>): Promise<void> {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    // Not `once`: under `npm start`, one Ctrl-C arrives both from the terminal and from npm.
    process.on(signal, () => {
      process.exitCode = 128 + constants.signals[signal];
      stop.abort();
    });
  }
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // EPIPE only means that the reader has left, as `head` does.
    if (error.code !== 'EPIPE' && !stop.signal.aborted) fail(error);
    stop.abort();
  });
  await work(stop.signal).catch(fail);
}
