import { Pool } from 'undici';
import { createLimiter, type Limiter, type LimiterOptions } from '../../index.ts';
import { Scorecard } from './scorecard.ts';

/** One limiter working through its backlog against its own copy of the service. */
export class DemoRunner {
  readonly limiter: Limiter;
  readonly scorecard = new Scorecard();
  readonly #client: Pool;

  constructor(options: LimiterOptions, url: string) {
    this.limiter = createLimiter(options);
    this.#client = new Pool(url);
  }

  /** The client's first request compiles its parser, which is no part of the service's latency. */
  async warmUp(): Promise<void> {
    await this.#request();
  }

  submit(calls: number): void {
    const call = (): Promise<unknown> => this.#call();
    const fail = (): number => this.scorecard.failed++;
    for (let i = 0; i < calls; i++) this.limiter.run(call).catch(fail);
  }

  /** Abandons what is left, which counts as failed: read the scorecard first. */
  async stop(): Promise<void> {
    await this.limiter.close({ timeoutMs: 0 });
    await this.#client.destroy();
  }

  async #call(): Promise<{ statusCode: number }> {
    const startedAt = performance.now();
    const statusCode = await this.#request();
    if (statusCode === 200) this.scorecard.complete(performance.now() - startedAt);
    else this.scorecard.failed++;
    // The status is all that flyball needs to tell a refusal from a success.
    return { statusCode };
  }

  async #request(): Promise<number> {
    const { statusCode, body } = await this.#client.request({ method: 'GET', path: '/' });
    await body.text();
    return statusCode;
  }
}
