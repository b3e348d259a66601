import type {
  DynamicModule,
  OnApplicationBootstrap,
  OnApplicationShutdown,
  OnModuleDestroy,
  Type,
} from '@nestjs/common';
import { DiscoveryModule, DiscoveryService, ModuleRef, ModulesContainer } from '@nestjs/core';
import { badOption } from '../../support/option-checks.ts';
import { findWorkers } from './discovery.ts';
import type { FlyballModuleAsyncOptions, FlyballModuleOptions } from './options.ts';
import { Runtime } from './runtime.ts';

/** The token of the application's `Controller`. */
export const FLYBALL_CONTROLLER = Symbol('flyball controller');

const OPTIONS = Symbol('flyball options');
const HOOKS = Symbol('flyball hooks');

/**
 * Applications close their databases in `onModuleDestroy`, so the drain must come before every other such hook.
 * Nest orders hooks by a module's distance from the root: farthest first, but from Nest 11 on nearest first at
 * shutdown. So one module goes to each end, and whichever is called first drains.
 */
function place(modules: ModulesContainer, type: Type, distance: number): void {
  const [module, another] = [...modules.values()].filter(({ metatype }) => metatype === type);
  if (another) throw badOption('FlyballModule is imported twice. It is global: import it in the root module only.');
  if (module) module.distance = distance;
}

/** Starts last, when every provider that a worker may use is ready. */
class FlyballWorkersModule {}

const WORKERS: DynamicModule = {
  module: FlyballWorkersModule,
  imports: [DiscoveryModule],
  providers: [
    {
      provide: HOOKS,
      inject: [Runtime, DiscoveryService, ModuleRef, ModulesContainer],
      useFactory(runtime: Runtime, discovery: DiscoveryService, root: ModuleRef, modules: ModulesContainer) {
        place(modules, FlyballWorkersModule, -1);
        place(modules, FlyballModule, Number.MAX_VALUE);
        return {
          onApplicationBootstrap: () => runtime.start(findWorkers(discovery, root)),
          onModuleDestroy: () => runtime.stopFetching(),
        } satisfies OnApplicationBootstrap & OnModuleDestroy;
      },
    },
  ],
};

/** Provides the controller, runs decorated methods as workers, and drains them on shutdown. */
export class FlyballModule {
  static forRoot(options: FlyballModuleOptions = {}): DynamicModule {
    return FlyballModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports = [], inject = [], useFactory }: FlyballModuleAsyncOptions): DynamicModule {
    return {
      module: FlyballModule,
      global: true,
      imports: [...imports, WORKERS],
      providers: [
        { provide: OPTIONS, inject, useFactory },
        { provide: Runtime, inject: [OPTIONS], useFactory: (options: FlyballModuleOptions) => new Runtime(options) },
        { provide: FLYBALL_CONTROLLER, inject: [Runtime], useFactory: ({ internals }: Runtime) => internals },
        {
          provide: HOOKS,
          inject: [Runtime],
          useFactory: (runtime: Runtime): OnModuleDestroy & OnApplicationShutdown => ({
            onModuleDestroy: () => runtime.stopFetching(),
            onApplicationShutdown: () => runtime.close(),
          }),
        },
      ],
      exports: [FLYBALL_CONTROLLER, Runtime],
    };
  }
}
