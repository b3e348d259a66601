import type { Logger } from 'pino';
import { type ControllerOptions, type LaneSnapshot, superviseControllers } from '../../core/index.ts';
import { messageOf } from '../../support/errors.ts';
import type { Notice } from '../../support/notice.ts';
import { systemClock } from '../../support/clock.ts';
import { fileStore, type Store } from '../../integrations/store/index.ts';
import { fail } from '../foreground.ts';
import { serve } from '../serve.ts';
import { ControllerGroup } from './group.ts';
import { keepJournal } from './journal.ts';
import { ConfigFile } from '../../integrations/config/config.ts';
import { onReloadSignal, reloadAndLog } from './reload.ts';
import { causeOf, loadModule } from './load.ts';
import { createLogger, type LogFlags, printable } from './logger.ts';
import { isClosedError, Shutdown } from './shutdown.ts';

export interface RunFlags extends LogFlags {
  config?: string;
  state?: string;
  port?: number;
  host?: string;
  drainTimeout: number;
}

/** A module may connect to something first, and create its lanes only then. */
const START_UP_MS = 10_000;

const NO_LANES: Notice = {
  code: 'FLYBALL_NO_LANES',
  message:
    'The module has opened no lane. It must create its workers when it is imported, and with one copy of flyball: see npm ls flyball.',
};

function logLoaded(log: Logger, module: string, lanes: readonly LaneSnapshot[]): void {
  const count = (mode: string): number => lanes.filter((lane) => lane.mode === mode).length;
  const modes = { enforce: count('enforce'), observe: count('observe'), fixed: count('fixed') };
  const list = Object.entries(modes).flatMap(([mode, number]) => (number > 0 ? `${number} ${mode}` : []));
  log.info({ event: 'loaded', module, lanes: modes }, `Loaded ${module}. Lanes: ${list.join(', ') || 'none yet'}.`);
}

/** Calls `action` once start-up is over, or at the exit if that comes first. */
function afterStartUp(action: () => void): void {
  process.once('exit', action);
  const early = (): void => {
    process.off('exit', action);
    action();
  };
  systemClock.after(START_UP_MS, early, true);
}

/** Returns once the module has started loading: its top level may run for as long as the process. */
export async function run(module: string, flags: RunFlags): Promise<void> {
  const log = createLogger(flags);
  const controller = new ControllerGroup();
  const shutdown = new Shutdown(controller, log, 1000 * flags.drainTimeout);
  process.once('exit', keepJournal(controller, log, systemClock));
  let [loaded, failed, openedLane] = [false, false, false];

  let config: ConfigFile | undefined;
  let store: Store | undefined;
  try {
    if (flags.config !== undefined) {
      const file = (config = new ConfigFile(flags.config));
      onReloadSignal(() => shutdown.hasBegun || reloadAndLog(file, controller, log));
    }
    if (flags.state !== undefined) store = fileStore(flags.state);
    // Before the module loads, so that a port in use stops the run before any job is claimed.
    if (flags.port !== undefined) {
      const healthy = (): boolean => (loaded || openedLane) && !shutdown.hasBegun;
      const { url } = await serve({ controller, healthy, port: flags.port, host: flags.host });
      log.info({ event: 'listening', url }, `Dashboard at ${url}, with /metrics and /healthz.`);
    }
  } catch (error) {
    return fail(`error: ${messageOf(error)}`);
  }
  if (shutdown.hasBegun) return;

  function adjust(given: ControllerOptions): ControllerOptions {
    const options = config?.configure(given) ?? given;
    return {
      ...options,
      store: store ?? options.store,
      configureLane(name, lane, owner) {
        openedLane = true;
        return options.configureLane?.(name, lane, owner) ?? lane;
      },
    };
  }
  superviseControllers({ adjust, adopt: (created) => controller.adopt(created) });

  afterStartUp(() => {
    if (failed) return;
    const warnings = openedLane ? (config?.effect.warnings() ?? []) : [NO_LANES];
    for (const { message, ...fields } of warnings) log.warn({ event: 'warning', ...fields }, message);
  });

  void loadModule(module).then(
    (exported) => {
      loaded = true;
      // Node cannot always see the names that a CommonJS module exports.
      const owner = typeof exported.close === 'function' ? exported : exported.default;
      const close = owner?.close;
      if (typeof close === 'function') shutdown.afterDrain = () => close.call(owner);
      logLoaded(log, module, controller.snapshot().lanes);
    },
    (error: unknown) => {
      if (shutdown.hasBegun && isClosedError(error)) return;
      failed = true;
      fail(printable(`error: Cannot run ${module}: ${causeOf(error)}`));
      if (flags.logLevel === 'debug') console.error(error);
      // Workers that it made before it failed may already hold jobs.
      return shutdown.begin();
    },
  );
}
