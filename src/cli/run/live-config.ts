import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { isatty } from 'node:tty';
import type { Logger } from 'pino';
import type { ControllerOptions } from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';
import { checkFile, type Config, configOf } from '../../integrations/config/config.ts';
import { badConfig } from '../../integrations/config/ini-file.ts';
import { needingRestart, reconfigure } from '../../integrations/config/reconfigure.ts';
import type { Settings } from '../../integrations/config/settings.ts';
import { messageOf } from '../../support/errors.ts';
import type { ControllerGroup } from './group.ts';

const MOST_LISTED = 10;

function listed(items: readonly string[]): string {
  const more = items.length - MOST_LISTED;
  return items.slice(0, MOST_LISTED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** The config file of a run, which can be read again. */
export class LiveConfig {
  /** Absolute, since the module may change the working folder. */
  readonly #path: string;
  readonly #first: Settings;
  readonly #group: ControllerGroup;
  readonly #log: Logger;
  #config: Config;

  constructor(path: string, group: ControllerGroup, log: Logger) {
    const file = checkFile(path);
    this.#path = resolve(path);
    this.#first = file.settings;
    this.#group = group;
    this.#log = log;
    this.#config = configOf(file, path);
  }

  configure(given: ControllerOptions): ControllerOptions {
    return {
      ...this.#config.configure(given),
      configureLane: (name, lane) => this.#config.configure(given).configureLane?.(name, lane) ?? lane,
    };
  }

  warnings(): Notice[] {
    return this.#config.warnings();
  }

  reload(): void {
    const [file, before] = [this.#path, this.#config];
    try {
      // Opening a pipe that nobody writes to would block every lane.
      if (statSync(file, { throwIfNoEntry: false })?.isFIFO())
        throw badConfig(`${file} is a pipe, which is read once.`);
      const checked = checkFile(file);
      this.#config = configOf(checked, file);
      const { changed, passedOver } = reconfigure(this.#group.configuredLanes());
      this.#log.info(
        { event: 'reloaded', file, lanes: changed },
        `Reloaded ${file}. Lanes changed: ${listed(changed) || 'none'}.`,
      );
      this.#warnOfRestart(needingRestart(this.#first, checked.settings), passedOver);
      for (const warning of this.warnings()) this.#tell('warn', 'warning', warning);
    } catch (error) {
      this.#config = before;
      const message = `The config was not reloaded, and nothing has changed. ${messageOf(error).replaceAll('\n', ' ')}`;
      this.#tell('error', 'reload-failed', { code: 'FLYBALL_RELOAD_FAILED', message });
    }
  }

  #warnOfRestart(keys: readonly string[], passedOver: readonly string[]): void {
    const parts = [
      keys.length > 0 && `Only a restart applies these to what is already running: ${listed(keys)}.`,
      passedOver.length > 0 && `These lanes would change mode, so they keep all their settings: ${listed(passedOver)}.`,
    ].filter((part) => part !== false);
    if (parts.length > 0) this.#tell('warn', 'warning', { code: 'FLYBALL_RESTART_NEEDED', message: parts.join(' ') });
  }

  /** Whoever sent the signal waits for the answer, so it does not go through the journal, which holds repeats back. */
  #tell(level: 'warn' | 'error', event: string, notice: Notice): void {
    const { message, ...fields } = notice;
    this.#log[level]({ event, ...fields }, message);
    this.#group.noteWarning(notice);
  }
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
