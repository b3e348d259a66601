import { InvalidArgumentError } from 'commander';

/** Reads a flag that names generated scenarios. */
export function range(text: string): [from: number, to: number] {
  const [from = 0, to = from] = text.split('-').map(Number);
  if (/^\d{1,5}(-\d{1,5})?$/.test(text) && from <= to) return [from, to];
  throw new InvalidArgumentError('Give a number or a rising range, such as 1-200.');
}
