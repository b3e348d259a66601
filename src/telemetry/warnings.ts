import type { Controller } from '../admission/controller.ts';
import type { Notice } from '../admission/events.ts';

export function listenToWarnings(controller: Controller, listener: (warning: Notice) => void): () => void {
  return controller.on('warning', listener);
}
