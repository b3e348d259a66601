// flyball beside the official SDK on a real Conductor server. docs/queues/conductor.md gives the method.
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { type Backend, CONDUCTOR_VERSION, startConductor } from '../../servers/conductor.ts';
import { ConductorApi } from '../../servers/conductor-api.ts';
import { idle } from './idle.ts';
import { pipeline } from './pipeline.ts';

function parseMinutes(text: string): number {
  if (/^[1-9]\d{0,2}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 999.');
}

const command = new Command('npm run bench -- conductor')
  .addArgument(new Argument('[part]').choices(['pipeline', 'idle']).default('pipeline'))
  .option('--minutes <n>', 'how long the pipeline runs; the full benchmark is 30', parseMinutes, 5)
  .addOption(new Option('--backend <store>').choices(['redis', 'postgres', 'sqlite']).default('redis'))
  .parse();
const { minutes, backend } = command.opts<{ minutes: number; backend: Backend }>();

// These two revisit every running workflow, and would spend the machine on the slower client's backlog.
// No task here times out, and each update advances its own workflow.
const settings = { 'conductor.app.sweeper.enabled': false, 'conductor.workflow-monitor.enabled': false };
const server = await startConductor({ backend, settings });
try {
  console.log(`Conductor OSS ${CONDUCTOR_VERSION} on ${backend}.`);
  const api = new ConductorApi(server.url);
  await (command.processedArgs[0] === 'idle' ? idle(api) : pipeline(api, minutes));
} finally {
  await server.stop();
}
