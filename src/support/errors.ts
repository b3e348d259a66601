import type { ErrorCode } from './error-codes.ts';

/** An error of flyball's own. A handler's error is never wrapped in one. */
export class FlyballError extends Error {
  override name = 'FlyballError';
  /** Stable across releases, unlike the message. */
  readonly code: ErrorCode;
  /** On a call that was refused for lack of room: about how long until a new call could start. */
  declare readonly retryAfterMs?: number;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions & { retryAfterMs?: number }) {
    super(message, options);
    this.code = code;
    if (options?.retryAfterMs !== undefined) this.retryAfterMs = options.retryAfterMs;
  }
}

export function timeoutError(lane: string, timeoutMs: number): FlyballError {
  const error = new FlyballError('FLYBALL_TIMEOUT', `A task of "${lane}" ran past its timeoutMs of ${timeoutMs}.`);
  // The name that AbortSignal.timeout() uses, so that an outer lane sees a timeout too.
  error.name = 'TimeoutError';
  return error;
}

/** Never throws, whatever was thrown. */
export function messageOf(error: unknown): string {
  try {
    return error instanceof Error ? error.message : String(error);
  } catch {
    return 'an unprintable value';
  }
}
