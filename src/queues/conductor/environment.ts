import * as check from '../../support/option-checks.ts';

const FLAG = /^(?:(true|1|yes|on)|false|0|no|off)$/i;

/** Reads text as whichever of text, a flag and a number its rule accepts. Otherwise it is left for the rule to refuse. */
function valueOf(text: string, { accepts }: check.Rule): unknown {
  if (accepts(text)) return text;
  const flag = FLAG.exec(text);
  if (flag && accepts(true)) return flag[1] !== undefined;
  return Number.isNaN(Number(text)) ? text : Number(text);
}

/**
 * The options that the environment sets. `namesOf` gives an option's variables, the strongest first. A blank variable is
 * unset, and a bad one is refused by its name.
 */
export function readEnvironment<Key extends string>(
  rules: Readonly<Record<Key, check.Rule>>,
  namesOf: (key: Key) => readonly string[],
): object {
  const found: Partial<Record<Key, unknown>> = {};
  for (const key in rules) {
    const name = namesOf(key).find((each) => process.env[each]?.trim());
    if (name === undefined) continue;
    found[key] = valueOf(process.env[name]!.trim(), rules[key]);
    check.checkValue(`The environment variable ${name}`, found[key], rules[key]);
  }
  return found;
}
