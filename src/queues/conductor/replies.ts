import { z } from 'zod/v4';
import { FlyballError } from '../../support/errors.ts';
import type { Reply } from './transport.ts';

const COMPLAINT = z.object({ message: z.string() });
const FROM_CONDUCTOR = z.object({ status: z.number(), retryable: z.boolean() });
const BAD_TOKEN = z.object({ error: z.enum(['EXPIRED_TOKEN', 'INVALID_TOKEN']) });
const LONGEST_COMPLAINT = 300;

function jsonOf({ text }: Reply): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function adviceFor(status: number): string {
  if (status === 401 || status === 403) return ' Check keyId and keySecret, and what that key may do.';
  return status >= 300 && status < 400 ? ' Redirects are not followed: set serverUrl to the final address.' : '';
}

export class RefusedError extends FlyballError {
  readonly status: number;
  /** True if sending the same request again cannot help. */
  readonly final: boolean;

  /** `secrets` are struck from the server's words, which may quote the request. */
  constructor(what: string, reply: Reply, secrets: readonly (string | undefined)[] = []) {
    const { status } = reply;
    const complaint = COMPLAINT.safeParse(jsonOf(reply)).data?.message;
    let said = complaint === undefined ? '' : `: ${complaint}`;
    for (const secret of secrets) if (secret) said = said.replaceAll(secret, '[hidden]');
    said = said.slice(0, LONGEST_COMPLAINT).replace(/\.$/, '');
    super('FLYBALL_CONDUCTOR_REFUSED', `${what} got status ${status}${said}.${adviceFor(status)}`);
    this.status = status;
    // A 404 that is not in Conductor's words comes from a proxy whose backend is restarting.
    this.final =
      status === 400 || status === 413 || (status === 404 && FROM_CONDUCTOR.safeParse(jsonOf(reply)).success);
  }
}

export const succeeded = ({ status }: Reply): boolean => status >= 200 && status < 300;

/** Any other 403 is about a permission, which another token would lack too. */
export const refusesToken = (reply: Reply): boolean =>
  reply.status === 401 || (reply.status === 403 && BAD_TOKEN.safeParse(jsonOf(reply)).success);

export function parseReply<Shape>(what: string, reply: Reply, shape: z.ZodType<Shape>): Shape {
  const parsed = shape.safeParse(jsonOf(reply));
  if (parsed.success) return parsed.data;
  const message = `${what} got an answer that is not what Conductor sends. Check the server's URL.`;
  throw new FlyballError('FLYBALL_CONDUCTOR_BAD_REPLY', message);
}
