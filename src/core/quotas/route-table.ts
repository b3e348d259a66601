/** The paths are the caller's, and may all differ, so these bound what is kept of them. */
const MOST_PREFIXES = 512;
const MOST_SEGMENTS = 8;
const LONGEST_ROUTE = 200;

interface Known {
  /** The quota of all the routes seen under this prefix. Nothing if they have none, or disagree. */
  readonly name: string | undefined;
  /** The one longer prefix seen under it. While there is only one, it says nothing of others. */
  readonly only: string | undefined;
}

/** For `GET /a/b`: the whole route, `GET /a/b` as a prefix, and `GET /a`. The root says too little to be one. */
function prefixesOf(route: string): string[] {
  const segments = route.slice(0, LONGEST_ROUTE).split('/', MOST_SEGMENTS + 1);
  const prefixes = segments.map((_, index) => segments.slice(0, index + 1).join('/')).slice(1);
  return [`${prefixes.at(-1)} `, ...prefixes.reverse()];
}

/** Learns which quota a route counts against. Two routes that agree speak for all that start as both do. */
export class RouteTable {
  /** The one that was heard of longest ago is first. */
  readonly #known = new Map<string, Known>();

  learn(route: string, name: string | undefined): void {
    let longer: string | undefined;
    for (const prefix of prefixesOf(route)) {
      const before = this.#known.get(prefix);
      const isAlone = before === undefined || before.only === longer;
      const agrees = longer === undefined || before === undefined || before.name === name;
      this.#known.delete(prefix);
      if (this.#known.size >= MOST_PREFIXES) this.#known.delete(this.#known.keys().next().value!);
      this.#known.set(prefix, { name: agrees ? name : undefined, only: isAlone ? longer : undefined });
      longer = prefix;
    }
  }

  find(route: string): string | undefined {
    const known = prefixesOf(route).map((prefix) => this.#known.get(prefix));
    return known.find((each) => each !== undefined && each.only === undefined)?.name;
  }
}
