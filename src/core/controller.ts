import type { Mode } from '../support/mode.ts';
import type { ControllerEvents, Listener } from './events.ts';
import type { CloseOptions, CloseReport } from './feeder.ts';
import type { ControllerSnapshot } from './snapshot.ts';

export interface ControllerChanges {
  mode?: Mode | undefined;
}

/** Owns a process's lanes, and divides the process's capacity between them. */
export interface Controller {
  /** Returns a function that removes the listener. */
  on<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): () => void;
  off<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): void;
  /** Switches every lane, and those made later. If it throws, no lane has changed. */
  update(changes: ControllerChanges): void;
  snapshot(): ControllerSnapshot;
  /** Drains every lane, those that fetch work first, and says what was left at the timeout. */
  close(options?: CloseOptions): Promise<CloseReport>;
}
