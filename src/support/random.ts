/** A seeded Lehmer generator (MINSTD), uniform in (0, 1): enough for jitter, and repeatable. */
export function seededRandom(seed: number): () => number {
  const modulus = 2_147_483_647;
  let state = (Math.floor(Math.abs(seed)) % (modulus - 1)) + 1;
  const next = (): number => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
  // Near seeds give near first values.
  next();
  next();
  return next;
}
