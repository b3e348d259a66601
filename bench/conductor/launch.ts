import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Plan, Reading } from './contender.ts';

export interface Contender {
  read(): Promise<Reading>;
  stop(): Promise<void>;
}

export async function launch(plan: Plan): Promise<Contender> {
  // Either library would let these override the plan. With CI set, the SDK prints two lines for every task.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(conductor[_.]|CI$)/i.test(name)));
  const child = fork(new URL('contender.ts', import.meta.url), [JSON.stringify(plan)], { env });
  const gone = new AbortController();
  const exited = once(child, 'exit').then(([code]) => gone.abort(new Error(`${plan.library} exited with ${code}.`)));
  const answer = async (): Promise<Reading> => (await once(child, 'message', { signal: gone.signal }))[0];
  await answer();
  return {
    read() {
      child.send('read');
      return answer();
    },
    stop() {
      child.disconnect();
      return exited;
    },
  };
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))] ?? Number.NaN;
}
