import { FlyballError } from '../../support/errors.ts';
import type { Clock } from '../../support/clock.ts';

/** Calls a source's method, which may throw or hang. What it brings after the timeout goes to `onLate`. */
export function request<Value>(
  clock: Clock,
  timeoutMs: number,
  send: () => Value | PromiseLike<Value>,
  onLate?: (value: Value) => void,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const answer = Promise.resolve(send());
    let late = false;
    const giveUp = (): void => {
      late = true;
      reject(new FlyballError('FLYBALL_SOURCE_TIMEOUT', `no answer came within ${Math.round(timeoutMs)} ms`));
    };
    const cancel = clock.after(timeoutMs, giveUp, true);
    answer.then(
      (value) => {
        cancel();
        if (late) onLate?.(value);
        else resolve(value);
      },
      (error: unknown) => {
        cancel();
        reject(error);
      },
    );
  });
}
