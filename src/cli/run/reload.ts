import { isatty } from 'node:tty';
import type { Logger } from 'pino';
import { type ConfigFile, listed } from '../../integrations/config/config.ts';
import type { Notice } from '../../support/notice.ts';
import type { ControllerGroup } from './group.ts';

/** Whoever sent the signal waits for the answer, so it does not go through the journal, which holds repeats back. */
export function reloadAndLog(config: ConfigFile, group: ControllerGroup, log: Logger): void {
  const tell = (level: 'warn' | 'error', event: string, notice: Notice): void => {
    const { message, ...fields } = notice;
    log[level]({ event, ...fields }, message);
    group.noteWarning(notice);
  };
  const file = config.path;
  const { lanes, warnings, error } = config.readAgain();
  if (error) return tell('error', 'reload-failed', error);
  log.info({ event: 'reloaded', file, lanes }, `Reloaded ${file}. Lanes changed: ${listed(lanes) || 'none'}.`);
  for (const warning of warnings) tell('warn', 'warning', warning);
}

/** A terminal that closes sends SIGHUP too, and that still ends the process. */
export function onReloadSignal(reload: () => void): void {
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  const listener = (): void => {
    if (terminals.every((descriptor) => isatty(descriptor))) return reload();
    process.off('SIGHUP', listener).kill(process.pid, 'SIGHUP');
  };
  // Windows sends it only when the console closes.
  if (process.platform !== 'win32') process.on('SIGHUP', listener);
}
