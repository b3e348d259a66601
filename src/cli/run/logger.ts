import { styleText } from 'node:util';
import { type Logger, destination, pino, stdTimeFunctions } from 'pino';

export interface LogFlags {
  logLevel: 'debug' | 'info' | 'warn';
  logFormat?: 'text' | 'json';
}

const COLOURS = { debug: 'gray', info: 'green', warn: 'yellow', error: 'red' } as const;

interface Line {
  level: keyof typeof COLOURS;
  time: string;
  msg: string;
  code?: string;
}

/** A lane's name must not break a line or drive the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

function readable({ level, time, msg, code }: Line): string {
  const paint = (colour: (typeof COLOURS)[Line['level']], text: string): string =>
    styleText(colour, text, { stream: process.stdout });
  const start = `${paint('gray', new Date(time).toLocaleTimeString('en-GB'))} ${paint(COLOURS[level], level.padEnd(5))}`;
  return `${start} ${printable(msg)}${code ? paint('gray', ` [${code}]`) : ''}\n`;
}

/** Writes to standard output, synchronously, so that an exit loses no line. */
export function createLogger({ logLevel, logFormat = process.stdout.isTTY ? 'text' : 'json' }: LogFlags): Logger {
  const output = destination({ dest: 1, sync: true });
  return pino(
    {
      level: logLevel,
      base: { name: 'flyball', pid: process.pid },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    logFormat === 'json' ? output : { write: (json) => output.write(readable(JSON.parse(json))) },
  );
}
