import type { Controller } from '../controller.ts';
import { type ControllerOptions, checkControllerOptions } from './options.ts';
import { ControllerInternals } from './internals.ts';
import { badOption } from '../../support/option-checks.ts';

/** How `flyball run` reaches the controllers of a module that it loads, the default one included. */
export interface Supervisor {
  adjust(options: ControllerOptions): ControllerOptions;
  adopt(controller: Controller): void;
}

let supervisor: Supervisor | undefined;
let shared: ControllerInternals | undefined;

export function superviseControllers(next: Supervisor | undefined): void {
  supervisor = next;
}

function createInternals(options: ControllerOptions): ControllerInternals {
  checkControllerOptions(options);
  const internals = new ControllerInternals(supervisor?.adjust(options) ?? options);
  supervisor?.adopt(internals);
  return internals;
}

export function createController(options: ControllerOptions = {}): Controller {
  return createInternals(options);
}

/** The controller of lanes that name none. It is made on first use, and anew after it closes. */
export function defaultController(): Controller {
  return internalsOf(undefined);
}

/** Makes a new controller the default, for a framework module that owns the process's one controller. */
export function createDefaultController(options: ControllerOptions): Controller {
  const stranded = shared?.feeders().length ?? 0;
  shared = createInternals(options);
  if (stranded > 0) {
    const message = `${stranded} lanes were created before the default controller was replaced, so its settings and its drain do not reach them. Create them later.`;
    shared.events.warn({ code: 'FLYBALL_CONTROLLER_REPLACED', message });
  }
  return shared;
}

export function internalsOf(controller: Controller | undefined): ControllerInternals {
  if (controller instanceof ControllerInternals) return controller;
  if (controller !== undefined)
    throw badOption('controller must come from createController() of this copy of flyball.');
  if (shared === undefined || shared.closed) shared = createInternals({});
  return shared;
}
