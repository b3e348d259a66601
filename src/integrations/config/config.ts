import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  type Controller,
  type ControllerOptions,
  createDefaultController,
  type ControllerInternals,
  internalsOf,
} from '../../core/index.ts';
import { messageOf } from '../../support/errors.ts';
import type { Notice } from '../../support/notice.ts';
import * as check from '../../support/option-checks.ts';
import { checkFile, effectOf, type FileEffect } from './file-effect.ts';
import { badConfig } from './ini-file.ts';
import { needingRestart, reconfigure } from './reconfigure.ts';
import type { Settings } from './settings.ts';

export interface Config {
  /** The size to create the pool with, if the file gives one or sizes it. */
  readonly poolSize: number | undefined;
  /** Options for `createController`: the file's settings, for the controller and its lanes, over those given. */
  configure(this: void, options?: ControllerOptions): ControllerOptions;
  /** What the file says that has had no effect so far. Ask once the lanes exist. */
  warnings(this: void): Notice[];
  /**
   * Reads the file again, and brings open lanes up to date. It never throws, so a typo cannot end a running program:
   * a bad file changes nothing, and is both warned of and returned as `error`.
   */
  reload(this: void): Reloaded;
}

export interface Reloaded {
  /** The lanes that changed. */
  readonly lanes: readonly string[];
  /** What the file says that has had no effect. */
  readonly warnings: readonly Notice[];
  /** Set if the file was refused. */
  readonly error?: Notice | undefined;
}

const MOST_LISTED = 10;

export function listed(items: readonly string[]): string {
  const more = items.length - MOST_LISTED;
  return items.slice(0, MOST_LISTED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** A config file, and the controllers whose lanes follow it. */
export class ConfigFile {
  /** Absolute, since the program may change its working folder. */
  readonly path: string;
  effect: FileEffect;
  readonly #first: Settings;
  /** Closed ones are dropped whenever one is added. */
  #controllers: readonly ControllerInternals[] = [];

  constructor(path: string) {
    const file = checkFile(path);
    this.path = resolve(path);
    this.effect = effectOf(file, path);
    this.#first = file.settings;
  }

  get controllers(): ControllerInternals[] {
    return this.#controllers.filter(({ closed }) => !closed);
  }

  configure(options: ControllerOptions): ControllerOptions {
    return {
      ...this.effect.controllerOptions(options),
      configureLane: (name, fromCode, controller) => {
        if (!this.#controllers.includes(internalsOf(controller)))
          this.#controllers = [...this.controllers, internalsOf(controller)];
        const own = check.atOnce('configureLane', options.configureLane?.(name, fromCode, controller));
        return this.effect.configureLane(name, own ?? fromCode);
      },
    };
  }

  readAgain(): Reloaded {
    const { path, effect } = this;
    try {
      // Opening a pipe that nobody writes to would block every lane.
      if (statSync(path, { throwIfNoEntry: false })?.isFIFO())
        throw badConfig(`${path} is a pipe, which is read once.`);
      const file = checkFile(path);
      this.effect = effectOf(file, path);
      const configured = this.controllers.flatMap((internals) => internals.configuredLanes());
      const lanes = reconfigure(configured, this.effect);
      const keys = needingRestart(this.#first, file.settings);
      const message = `Only a restart applies these to what is already running: ${listed(keys)}.`;
      const restart: Notice[] = keys.length > 0 ? [{ code: 'FLYBALL_RESTART_NEEDED', message }] : [];
      return { lanes, warnings: [...restart, ...this.effect.warnings()] };
    } catch (error) {
      this.effect = effect;
      const message = `The config was not reloaded, and nothing has changed. ${messageOf(error).replaceAll('\n', ' ')}`;
      return { lanes: [], warnings: [], error: { code: 'FLYBALL_RELOAD_FAILED', message } };
    }
  }
}

/** Reads and checks an INI file. Throws `FLYBALL_BAD_CONFIG`, with a message that is ready to print. */
export function loadConfig(path: string | URL): Config {
  const file = new ConfigFile(path instanceof URL ? fileURLToPath(path) : path);
  return {
    poolSize: file.effect.poolSize,
    configure: (options = {}) => file.configure(options),
    warnings: () => file.effect.warnings(),
    reload() {
      const reloaded = file.readAgain();
      const { events } = file.controllers[0] ?? internalsOf(undefined);
      for (const warning of reloaded.error ? [reloaded.error] : reloaded.warnings) events.warn(warning);
      return reloaded;
    },
  };
}

/** How long a program has to create its lanes before a section counts as unused. */
const START_UP_MS = 10_000;

/**
 * Creates the process's default controller from a file, so that it applies to every lane created afterwards.
 * The file's `warnings()` become the controller's after 10 s.
 */
export function applyConfig(config: Config, options?: ControllerOptions): Controller {
  check.checkValue('applyConfig: the config', config, check.withMethods('the result of loadConfig(path)', 'configure'));
  const internals = internalsOf(createDefaultController(config.configure(options)));
  const warn = (): void => {
    if (!internals.closed) for (const warning of config.warnings()) internals.events.warn(warning);
  };
  internals.clock.after(START_UP_MS, warn, true);
  return internals;
}
