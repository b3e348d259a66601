import * as check from '../../support/option-checks.ts';

/** Turns a variable's text into a value for a rule to judge. Text that will not convert stays text. */
export type Parse = (text: string) => unknown;

export const asText: Parse = (text) => text;
export const asNumber: Parse = (text) => (Number.isNaN(Number(text)) ? text : Number(text));
export const asFlag: Parse = (text) => {
  if (/^(true|1|yes|on)$/i.test(text)) return true;
  return /^(false|0|no|off)$/i.test(text) ? false : text;
};

/** For each option, the names of its variables, the strongest first, and how to read them. */
export type Variables<Options> = { readonly [Key in keyof Options]?: readonly [readonly string[], Parse] };

/** The options that the environment sets. A blank variable is unset, and a bad one is refused by its name. */
export function readEnvironment<Options>(variables: Variables<Options>, rules: check.Rules<Options>): Partial<Options> {
  const found: Partial<Options> = {};
  for (const key in variables) {
    const [names = [], parse = asText] = variables[key] ?? [];
    const name = names.find((each) => process.env[each]?.trim());
    if (name === undefined) continue;
    const value = parse(process.env[name]?.trim() ?? '');
    check.checkValue(`The environment variable ${name}`, value, rules[key]);
    found[key] = value as Options[typeof key];
  }
  return found;
}
