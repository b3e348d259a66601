import { closeSync, openSync, readSync } from 'node:fs';
import { parse } from 'ini';
import { FlyballError, messageOf } from '../../support/errors.ts';

export interface Entry {
  readonly line: number;
  /** In lower case. */
  readonly key: string;
  /** Nothing if the line has no equals sign. */
  readonly value: string | undefined;
}

export interface Section {
  readonly line: number;
  /** As written between the brackets; empty for the lines before any section. */
  readonly title: string;
  /** False if the closing bracket is missing, or more than a comment follows it. */
  readonly wellFormed: boolean;
  readonly entries: Entry[];
}

const MOST_BYTES = 1024 * 1024;

export function badConfig(message: string, options?: ErrorOptions): FlyballError {
  return new FlyballError('FLYBALL_BAD_CONFIG', message, options);
}

/** Reads no further than the bound, since a pipe has no size to ask for. */
function readStart(path: string, bytes: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const buffer = Buffer.alloc(bytes);
    let length = 0;
    for (let read = -1; read !== 0 && length < bytes; length += read) {
      read = readSync(file, buffer, length, bytes - length, null);
    }
    return buffer.subarray(0, length);
  } finally {
    closeSync(file);
  }
}

export function readText(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readStart(path, MOST_BYTES + 1);
  } catch (cause) {
    throw badConfig(`Cannot read the config file ${path}: ${messageOf(cause)}`, { cause });
  }
  if (bytes.length > MOST_BYTES) throw badConfig(`${path} is over 1 MB, too large for a config file.`);
  if (bytes.includes(0)) throw badConfig(`${path} is not UTF-8 text; it may be UTF-16 ("Unicode"). Save it as UTF-8.`);
  const text = new TextDecoder().decode(bytes);
  if (text.trim() === '') throw badConfig(`${path} is empty. If a tool writes it, check that tool's output.`);
  return text;
}

const HEADER = /^\[(.*?)\]\s*(?:[#;].*)?$/;

/**
 * Given a whole file, `ini` nests titles at dots, which lane names hold, misses a title that has a
 * comment after it, and lets a repeated key win unseen. So it gets one line at a time.
 */
export function splitSections(text: string): Section[] {
  let section: Section = { line: 0, title: '', wellFormed: true, entries: [] };
  const sections = [section];
  for (const [index, untrimmed] of text.split(/\r\n?|\n/).entries()) {
    const [line, content] = [index + 1, untrimmed.trim()];
    if (content.startsWith('[')) {
      const title = HEADER.exec(content)?.[1];
      section = { line, title: (title ?? content.slice(1)).trim(), wellFormed: title !== undefined, entries: [] };
      sections.push(section);
      continue;
    }
    // No value of ours holds a comment sign, even in quotes. Python's dialect writes `key: value`, and
    // `ini` would turn what stands in single quotes into a number, hiding how it was written.
    const pair = content
      .replace(/[#;].*/, '')
      .replace(/[:=]/, '=')
      .replaceAll("'", '"');
    for (const [key, value] of Object.entries(parse(pair))) {
      // A comment inside the quotes took the closing one with it.
      const text = String(value).replace(/^"/, '').trim();
      section.entries.push({
        line,
        key: key.toLowerCase(),
        value: pair.includes('=') ? text : undefined,
      });
    }
  }
  return sections;
}
