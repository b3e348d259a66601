#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { checkCommand } from './check.ts';
import { demoCommand } from './demo/command.ts';
import { runCommand } from './run/command.ts';
import { tuneCommand } from './tune/command.ts';

const { version, description } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));

await new Command('flyball')
  .description(description)
  .version(version)
  .addCommand(runCommand())
  .addCommand(tuneCommand())
  .addCommand(demoCommand())
  .addCommand(checkCommand())
  .parseAsync();
