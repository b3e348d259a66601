/** The fewest letters to add, drop or change to turn one word into the other. */
function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const above = row;
    row = [i + 1];
    for (let j = 0; j < to.length; j++) {
      const change = (above[j] as number) + (from[i] === to[j] ? 0 : 1);
      row.push(Math.min(change, (above[j + 1] as number) + 1, (row[j] as number) + 1));
    }
  }
  return row[to.length] as number;
}

/** The candidate that `word` is most likely a misspelling of, if any is near. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  let best: string | undefined;
  let least = Infinity;
  for (const candidate of candidates) {
    const tolerance = Math.max(2, candidate.length / 3);
    if (Math.abs(word.length - candidate.length) > tolerance) continue;
    const distance = editDistance(word, candidate);
    if (distance <= tolerance && distance < least) [best, least] = [candidate, distance];
  }
  return best;
}
