import type { Controller } from '../controller.ts';
import { type ControllerOptions, checkControllerOptions } from './options.ts';
import { Hub } from './hub.ts';
import { badOption } from '../../support/option-checks.ts';

/** How `flyball run` reaches the controllers of a module that it loads, the default one included. */
export interface Supervisor {
  adjust(options: ControllerOptions): ControllerOptions;
  adopt(controller: Controller): void;
}

let supervisor: Supervisor | undefined;
let shared: Hub | undefined;

export function superviseControllers(next: Supervisor | undefined): void {
  supervisor = next;
}

function createHub(options: ControllerOptions): Hub {
  checkControllerOptions(options);
  const hub = new Hub(supervisor?.adjust(options) ?? options);
  supervisor?.adopt(hub);
  return hub;
}

export function createController(options: ControllerOptions = {}): Controller {
  return createHub(options);
}

/** The controller of lanes that name none. It is made on first use, and anew after it closes. */
export function defaultController(): Controller {
  return hubOf(undefined);
}

/** Makes a new controller the default, for a framework module that owns the process's one controller. */
export function createDefaultController(options: ControllerOptions): Controller {
  const stranded = shared?.feeders().length ?? 0;
  shared = createHub(options);
  if (stranded > 0) {
    const message = `${stranded} lanes were created before the default controller was replaced, so its settings and its drain do not reach them. Create them later.`;
    shared.events.warn({ code: 'FLYBALL_CONTROLLER_REPLACED', message });
  }
  return shared;
}

export function hubOf(controller: Controller | undefined): Hub {
  if (controller instanceof Hub) return controller;
  if (controller !== undefined)
    throw badOption('controller must come from createController() of this copy of flyball.');
  if (shared === undefined || shared.closed) shared = createHub({});
  return shared;
}
