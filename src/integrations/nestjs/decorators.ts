import type { InjectionToken } from '@nestjs/common';
import type { Controller } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import type { ConductorWorker as PlainConductorWorker } from '../../queues/conductor/index.ts';
import type { Source, WorkerOptions } from '../../feeders/worker/index.ts';

export interface QueueWorkerOptions<Job = unknown>
  extends Omit<WorkerOptions<Job>, 'source' | 'handler' | 'controller'> {
  /** A source, or the token of a provider that is one. */
  source: Source<Job> | InjectionToken;
}

export type ConductorWorkerOptions = Omit<PlainConductorWorker, 'execute' | 'controller'>;

/** Starts a worker of any adapter. `handler` is the decorated method, and `provider` its instance. */
export type StartWorker<Provider> = (
  // oxlint-disable-next-line typescript/no-explicit-any -- it must fit whatever the adapter takes
  handler: (...args: any[]) => any,
  context: { readonly provider: Provider; readonly controller: Controller },
) => unknown;

export type Role =
  | { readonly kind: 'adapter'; readonly options: StartWorker<object> }
  | { readonly kind: 'queue'; readonly options: QueueWorkerOptions }
  | { readonly kind: 'conductor'; readonly options: ConductorWorkerOptions };

/** `site` is the same for decorators that stand on one declaration. */
export type Mark = Role & { readonly method: string | symbol; readonly site: object };

/** TypeScript calls it one way with `experimentalDecorators`, as Nest projects have, and the standard way without. */
export interface WorkerDecorator {
  (prototype: object, method: string | symbol, descriptor: PropertyDescriptor): void;
  (method: (...args: never[]) => unknown, context: ClassMethodDecoratorContext): void;
}

/** By prototype for the legacy convention, and by instance for the standard one, which never sees the class. */
const marks = new WeakMap<object, Mark[]>();
/** Finds a standard decorator on a class that has no instance. */
const markedMethods = new WeakSet<object>();

function mark(holder: object, added: Mark): void {
  marks.set(holder, [...(marks.get(holder) ?? []), added]);
}

function decorator(name: string, role: Role): WorkerDecorator {
  return (target: object, context: string | symbol | ClassMethodDecoratorContext, descriptor?: PropertyDescriptor) => {
    const fits =
      typeof context === 'object'
        ? context.kind === 'method' && !context.static && !context.private
        : typeof target === 'object' && typeof descriptor?.value === 'function';
    if (!fits) throw check.badOption(`${name} belongs on a method that is neither static nor #private.`);
    if (typeof context !== 'object') return mark(target, { ...role, method: context, site: target });
    markedMethods.add(target);
    context.addInitializer(function () {
      mark(this as object, { ...role, method: context.name, site: target });
    });
  };
}

/** Makes a provider's method the handler of a polled queue. The lane is named `Class.method` unless you name it. */
export function QueueWorker<Job>(options: QueueWorkerOptions<Job>): WorkerDecorator {
  // A circular import leaves a class undefined here.
  const given = check.rule('a source or the token of a provider', Boolean);
  check.checkValue('@QueueWorker: source', options?.source, given);
  return decorator('@QueueWorker', { kind: 'queue', options: options as QueueWorkerOptions });
}

/** Makes a provider's method the `execute` of a Conductor task type. */
export function ConductorWorker(options: ConductorWorkerOptions): WorkerDecorator {
  check.checkValue('@ConductorWorker: taskDefName', options?.taskDefName, check.text);
  return decorator('@ConductorWorker', { kind: 'conductor', options });
}

/** Makes a provider's method the handler of a worker that `start` creates, such as one of SQS, RabbitMQ or pg-boss. */
export function AdapterWorker<Provider = unknown>(start: StartWorker<Provider>): WorkerDecorator {
  check.checkValue('@AdapterWorker: its argument', start, check.callback);
  return decorator('@AdapterWorker', { kind: 'adapter', options: start as StartWorker<object> });
}

function lineOf(instance: object): object[] {
  const parent = Reflect.getPrototypeOf(instance);
  return parent ? [instance, ...lineOf(parent)] : [instance];
}

/** The marks of an instance, inherited ones included, unless a subclass has marked that method anew. */
export function marksOf(instance: object): Mark[] {
  // Standard decorators run from the base class down.
  const all = lineOf(instance)
    .toReversed()
    .flatMap((holder) => marks.get(holder) ?? []);
  return all.filter(({ method, site }) => all.findLast((other) => other.method === method)?.site === site);
}

export function declaresWorkers(prototype: object): boolean {
  const members = lineOf(prototype).flatMap((holder) => Object.values(Object.getOwnPropertyDescriptors(holder)));
  return marksOf(prototype).length > 0 || members.some(({ value }) => markedMethods.has(value));
}
