import { demoCommand } from '../../src/cli/demo/command.ts';

await demoCommand().parseAsync();
