import type { ErrorCode } from './error-codes.ts';

export interface Notice {
  readonly code: ErrorCode;
  readonly message: string;
  readonly lane?: string | undefined;
  readonly evidence?: Readonly<Record<string, number>> | undefined;
}

export interface Warnings {
  /** Once a minute at most for each code and lane. */
  warnSparingly(warning: Notice): void;
}
