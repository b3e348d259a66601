// SQS, RabbitMQ, Temporal and pg-boss on their real servers, each beside its client's own worker.
import { Argument, Command } from 'commander';
import { defaultController } from 'flyball';
import { changing } from './changing.ts';
import type { Rig } from './rig.ts';
import { sameNumber } from './same-number.ts';

const QUEUES = ['sqs', 'rabbitmq', 'temporal', 'pg-boss'];

const command = new Command('npm run bench -- queues')
  .addArgument(new Argument('[queues...]', 'all by default').choices(QUEUES))
  .option('--rounds <n>', 'runs of each contender at the same number, taken in turn; 0 for none', Number, 3)
  .option('--only <pattern>', 'run only the cases whose name matches', '')
  .option('--seconds <n>', 'length of the run on a changing downstream; 0 for none', Number, 60)
  .parse();
const { rounds, only, seconds } = command.opts<{ rounds: number; only: string; seconds: number }>();

defaultController().on('warning', ({ code, message }) => code === 'FLYBALL_JOB_POSTPONED' || console.error(message));
for (const name of command.args.length > 0 ? command.args : QUEUES) {
  console.log(`## ${name}\n`);
  const rig: Rig = await (await import(`./${name}.ts`)).startRig();
  try {
    if (rounds > 0) await sameNumber(rig, rounds, new RegExp(only));
    if (seconds > 0) await changing(rig, seconds);
  } finally {
    await rig.stop();
  }
}
