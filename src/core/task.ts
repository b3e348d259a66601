import { type Cost, checkCost } from './quotas/quotas.ts';

/** What a handler is given. */
export interface Task {
  /** Aborted by the caller's signal, by `timeoutMs`, or by a close that timed out. */
  readonly signal: AbortSignal;
  /** Corrects the task's `cost` to what it has really used in all, such as `{ tokens: 830 }`. It may come after the handler ends. */
  readonly spent: (actual: Cost) => void;
}

const checkOnly = (actual: Cost): void => void checkCost('task.spent', actual);

/** Makes its signal only when asked, since one costs more than all the rest of a task. */
export class AbortableTask implements Task {
  /** Keeps the class's shape, and so the code optimised for it, through a collection at an idle moment. */
  static readonly specimen = new AbortableTask();

  #controller: AbortController | undefined = undefined;
  readonly spent: Task['spent'];

  constructor(spent = checkOnly) {
    this.spent = spent;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  static abort(task: AbortableTask, reason: unknown): void {
    (task.#controller ??= new AbortController()).abort(reason);
  }
}
