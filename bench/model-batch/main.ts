// A batch against a simulated model with quotas of requests and tokens, in real time: flyball beside Bottleneck.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, type Mode } from 'flyball';
import { load } from '../../servers/http-packages.ts';
import { type Cell, printTable } from '../support/table.ts';
import { type Answer, createModel, type Job, METERS, QUOTA } from './model.ts';

const { default: Bottleneck } = await load('bottleneck');

const CONCURRENCY = 64;
const ATTEMPTS = 10;
const MOST_OUTPUT = 1000;

/** About ten windows' worth. */
const JOBS: Job[] = Array.from({ length: 900 }, (_, index) => {
  const [prompt, output] = [100 + 1000 * ((index * 0.618034) % 1), MOST_OUTPUT * ((index * 0.414214) % 1)];
  return { mostTokens: Math.round(prompt + MOST_OUTPUT), tokens: Math.round(prompt + output), ms: 30 + output / 5 };
});

type Contender = (model: (job: Job) => Promise<Answer>) => Promise<Answer[]>;

const flyball =
  (mode: Mode): Contender =>
  (model) => {
    const { requests, tokens, perMs } = QUOTA;
    const quotas = [
      { limit: requests, perMs },
      { limit: tokens, perMs, unit: 'tokens' },
    ];
    const { run } = createLimiter({ mode, concurrency: CONCURRENCY, quotas, retry: { attempts: ATTEMPTS } });
    const ask = (job: Job): Promise<Answer> =>
      run(
        async (task) => {
          const answer = await model(job);
          task.spent({ tokens: answer.status === 200 ? job.tokens : 0 });
          return answer;
        },
        { cost: { tokens: job.mostTokens } },
      );
    return Promise.all(JOBS.map(ask));
  };

/** Bottleneck looks at its reservoir this often. */
const STEP_MS = 250;

const refreshed = (reservoir: number): object => ({
  reservoir,
  reservoirRefreshAmount: reservoir,
  reservoirRefreshInterval: QUOTA.perMs,
});

const refilled = (reservoir: number): object => ({
  reservoir,
  reservoirIncreaseMaximum: reservoir,
  reservoirIncreaseAmount: Math.round((reservoir * STEP_MS) / QUOTA.perMs),
  reservoirIncreaseInterval: STEP_MS,
});

/** One limiter for each quota. It gives back unspent tokens, and retries after the time that the server asks for. */
const bottleneck =
  (reservoirOf: (limit: number) => object): Contender =>
  (model) => {
    const tokens = new Bottleneck(reservoirOf(QUOTA.tokens));
    const requests = new Bottleneck({ ...reservoirOf(QUOTA.requests), maxConcurrent: CONCURRENCY });
    async function ask(job: Job, attempt = 1): Promise<Answer> {
      const options = { weight: job.mostTokens, priority: attempt > 1 ? 4 : 5 };
      const answer: Answer = await tokens.schedule(options, () => requests.schedule(model, job));
      if (answer.status === 200) await tokens.incrementReservoir(job.mostTokens - job.tokens);
      if (answer.status === 200 || attempt === ATTEMPTS) return answer;
      await sleep(Number(answer.headers['retry-after-ms']) + 100 * 2 ** (attempt - 1) * Math.random());
      await tokens.incrementReservoir(job.mostTokens);
      return ask(job, attempt + 1);
    }
    return Promise.all(JOBS.map((job) => ask(job)));
  };

const CONTENDERS: Record<string, Contender> = {
  'flyball fixed': flyball('fixed'),
  'flyball enforce': flyball('enforce'),
  'Bottleneck, refreshed each window': bottleneck(refreshed),
  'Bottleneck, refilled steadily': bottleneck(refilled),
};

async function measure(name: string, model: (job: Job) => Promise<Answer>): Promise<Cell[]> {
  const startedAt = performance.now();
  let [calls, refused] = [0, 0];
  const answers = await CONTENDERS[name]!(async (job) => {
    const answer = await model(job);
    calls++;
    if (answer.status !== 200) refused++;
    return answer;
  });
  const lost = answers.filter(({ status }) => status !== 200).length;
  return [name, ((performance.now() - startedAt) / 1000).toFixed(1), `${((100 * refused) / calls).toFixed(1)}%`, lost];
}

// Bottleneck's timer does not keep a process alive.
const keepAlive = setInterval(() => {}, 1000);
for (const [title, meter] of Object.entries(METERS)) {
  // They mostly wait, so they can run together.
  const rows = await Promise.all(Object.keys(CONTENDERS).map((name) => measure(name, createModel(meter))));
  printTable([`The server keeps ${title}`, 'seconds', 'refused', 'jobs lost'], rows);
}
clearInterval(keepAlive);
