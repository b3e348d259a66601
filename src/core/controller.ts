import type { ControllerEvents, Listener } from './events.ts';
import type { CloseOptions, CloseReport } from './feeder.ts';
import type { ControllerSnapshot } from './snapshot.ts';

/** Owns a process's lanes, and divides the process's capacity between them. */
export interface Controller {
  /** Returns a function that removes the listener. */
  on<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): () => void;
  off<Name extends keyof ControllerEvents>(name: Name, listener: Listener<Name>): void;
  snapshot(): ControllerSnapshot;
  /** Drains every lane, those that fetch work first, and says what was left at the timeout. */
  close(options?: CloseOptions): Promise<CloseReport>;
}
