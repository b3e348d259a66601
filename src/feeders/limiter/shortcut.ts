type Generator = AsyncGenerator<unknown, void, undefined>;
type Step = IteratorResult<unknown, void>;

/**
 * A `yield` costs a third of an empty task. So while a generator rests at one, `ready` may answer in its place.
 * It is asked only when no earlier request is open, which keeps the answers in order.
 */
export function withShortcut(generator: Generator, ready: () => Step | undefined): Generator {
  let open = 0;
  let isAtYield = false;
  const counted = (method: (value: never) => Promise<Step>) => async (value?: unknown) => {
    open++;
    try {
      const step = await method.call(generator, value as never);
      isAtYield = !step.done;
      return step;
    } catch (error) {
      isAtYield = false;
      throw error;
    } finally {
      open--;
    }
  };
  // oxlint-disable-next-line typescript/unbound-method -- `counted` calls them on the generator
  const [ask, leave, fail] = [generator.next, generator.return, generator.throw].map(counted);
  const next = (): Promise<Step> => {
    const step = isAtYield && open === 0 ? ready() : undefined;
    return step === undefined ? ask!() : Promise.resolve(step);
  };
  return Object.assign(generator, { next, return: leave, throw: fail });
}
