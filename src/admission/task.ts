/** What a handler is given. */
export interface Task {
  /** Aborted by the caller's signal, by `timeoutMs`, or by a close that timed out. */
  readonly signal: AbortSignal;
}

/** Makes its signal only when asked, since one costs more than all the rest of a task. */
export class AbortableTask implements Task {
  /** Keeps the class's shape, and so the code optimised for it, through a collection at an idle moment. */
  static readonly specimen = new AbortableTask();

  #controller: AbortController | undefined = undefined;

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  static abort(task: AbortableTask, reason: unknown): void {
    (task.#controller ??= new AbortController()).abort(reason);
  }
}
