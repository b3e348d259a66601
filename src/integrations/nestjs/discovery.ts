import type { InjectionToken } from '@nestjs/common';
import { type DiscoveryService, ModuleRef } from '@nestjs/core';
import type { Controller } from '../../core/index.ts';
import { badOption } from '../../support/option-checks.ts';
import type { ConductorWorker } from '../../queues/conductor/index.ts';
import type { Source, WorkerOptions } from '../../feeders/worker/index.ts';
import { declaresWorkers, marksOf } from './decorators.ts';

export interface FoundWorkers {
  readonly queue: WorkerOptions<unknown>[];
  readonly conductor: ConductorWorker[];
  readonly adapter: ((controller: Controller) => unknown)[];
}

/** Each singleton once, whatever number of tokens it has, with the module that it lives in. */
function singletons(discovery: DiscoveryService): Map<object, ModuleRef | undefined> {
  const found = new Map<object, ModuleRef | undefined>();
  for (const wrapper of [...discovery.getProviders(), ...discovery.getControllers()]) {
    const { instance, metatype, name, host } = wrapper;
    if (wrapper.isTransient || !wrapper.isDependencyTreeStatic()) {
      if (!metatype?.prototype || !declaresWorkers(metatype.prototype)) continue;
      throw badOption(`${name} has worker methods, so it and all that it injects must have the default scope.`);
    }
    if (typeof instance === 'object' && instance !== null && !wrapper.isAlias) {
      found.set(instance, host?.getProviderByKey<ModuleRef>(ModuleRef).instance);
    }
  }
  return found;
}

/** A provider of the worker's own module comes first, since two modules may use one token. */
function sourceFor(worker: string, token: InjectionToken, module: ModuleRef): Source<unknown> {
  for (const strict of [true, false]) {
    try {
      return module.get(token, { strict });
    } catch {
      // Not there.
    }
  }
  const name = typeof token === 'function' ? token.name : String(token);
  throw badOption(`The source of ${worker} is ${name}, but no module has such a provider in the default scope.`);
}

/** The decorated methods of every provider and controller, as options for each kind of worker. */
export function findWorkers(discovery: DiscoveryService, root: ModuleRef): FoundWorkers {
  const found: FoundWorkers = { queue: [], conductor: [], adapter: [] };
  for (const [instance, module = root] of singletons(discovery)) {
    for (const { kind, options, method } of marksOf(instance)) {
      // Read from the instance, so that overrides and other decorators apply.
      const handler = Reflect.get(instance, method).bind(instance);
      if (kind === 'adapter') {
        found.adapter.push((controller) => options(handler, { provider: instance, controller }));
        continue;
      }
      if (kind === 'conductor') {
        found.conductor.push({ ...options, execute: handler });
        continue;
      }
      const name = `${instance.constructor.name}.${String(method)}`;
      const source = typeof options.source === 'object' ? options.source : sourceFor(name, options.source, module);
      found.queue.push({ ...options, name: options.name ?? name, source, handler });
    }
  }
  return found;
}
