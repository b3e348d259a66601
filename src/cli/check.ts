import { Command } from 'commander';
import { checkFile } from '../integrations/config/file-effect.ts';
import { describeFile } from '../integrations/config/describe.ts';
import { fail } from './foreground.ts';

export function checkCommand(): Command {
  return new Command('check')
    .description('check a config file and print the sizes that it comes to')
    .requiredOption('-c, --config <file>', 'the INI file')
    .action(({ config }: { config: string }) => {
      try {
        const file = checkFile(config);
        for (const { message } of file.warnings) console.error(`warning: ${message}`);
        console.log([...describeFile(file), 'OK'].join('\n'));
      } catch (error) {
        fail(error);
      }
    });
}
