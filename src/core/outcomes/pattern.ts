// Matches an object against a description of its fields.

export const PRESENT = Symbol('present');
export const ABSENT = Symbol('absent');

type Literal = string | number | boolean;
/** A value, a list of values to choose from, a pattern for a string, or just whether the field is there. */
type Expected = Literal | readonly Literal[] | RegExp | typeof PRESENT | typeof ABSENT;

/** Every field must match. A key is a path with dots, in which `*` stands for any item of an array. */
export type Pattern = Readonly<Record<string, Expected>>;

export type Fields = Readonly<Record<string, unknown>>;
type Test = (value: unknown) => boolean;

export const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null;

const fieldOf = (value: unknown, key: string): unknown => (value as Fields | null | undefined)?.[key];

/** A `*` in the path stands for the first item of an array that has the rest. */
export function valueAt(value: unknown, path: string): unknown {
  const [head, rest] = path.split('.*.');
  const found = head!.split('.').reduce(fieldOf, value);
  if (rest === undefined) return found;
  return Array.isArray(found) ? found.map((item) => valueAt(item, rest)).find(Boolean) : undefined;
}

function testFor(expected: Expected): Test {
  if (expected === PRESENT) return (value) => value !== undefined;
  if (expected === ABSENT) return (value) => value === undefined;
  if (expected instanceof RegExp) return (value) => typeof value === 'string' && expected.test(value);
  const choices: unknown[] = [expected].flat();
  return (value) => value !== undefined && choices.includes(value);
}

function under(test: Test, key: string): Test {
  return key === '*' ? (value) => Array.isArray(value) && value.some(test) : (value) => test(fieldOf(value, key));
}

export function compile(pattern: Pattern): Test {
  const tests = Object.entries(pattern).map(([path, expected]) =>
    path.split('.').reduceRight(under, testFor(expected)),
  );
  return (value) => tests.every((test) => test(value));
}
