import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import { type ControllerOptions, LANE_RULES, type Mode, storeRule } from '../../core/index.ts';
import type { Store } from '../store/index.ts';
import * as check from '../../support/option-checks.ts';
import type { ConductorOptions } from '../../queues/conductor/index.ts';

export interface FlyballModuleOptions {
  /** The mode of every lane that sets none. Default `fixed`. */
  mode?: Mode | undefined;
  /** An INI file, which has the last word over these options and the decorators'. Default: none. */
  config?: string | URL | undefined;
  /** The server and the defaults of `@ConductorWorker` methods. Default: from the `CONDUCTOR_*` variables. */
  conductor?: Omit<ConductorOptions, 'workers' | 'controller'> | undefined;
  /** How long shutdown waits for running work. Default 25,000. */
  drainTimeoutMs?: number | undefined;
  /** Where named lanes keep what they learn: `fileStore(path)` or `redisStore(redis)`. Default: nowhere. */
  store?: Store | undefined;
  /** As for `createController`. */
  controllerOptions?: ControllerOptions | undefined;
}

export interface FlyballModuleAsyncOptions
  extends Pick<ModuleMetadata, 'imports'>,
    Pick<FactoryProvider<FlyballModuleOptions>, 'inject' | 'useFactory'> {}

export const RULES: check.Rules<FlyballModuleOptions> = {
  mode: LANE_RULES.mode,
  config: check.rule('a path or a file URL', (value) => value instanceof URL || check.text.accepts(value)),
  conductor: check.object,
  drainTimeoutMs: check.orInfinity(check.durationOrZero),
  store: storeRule,
  controllerOptions: check.object,
};
