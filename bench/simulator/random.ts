export interface Random {
  uniform(): number;
  exponential(mean: number): number;
  /** Log-normal with mean 1 and the given coefficient of variation. */
  spread(cv: number): number;
}

const MODULUS = 2_147_483_647;

/** The simulated world's own generator, so that no change to the library's can change the workloads. */
export function createRandom(seed: number): Random {
  let state = (seed * 2_654_435_761 + 1) % MODULUS || 1;
  const uniform = (): number => {
    state = (state * 48_271) % MODULUS;
    return state / MODULUS;
  };
  const normal = (): number => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  return {
    uniform,
    exponential: (mean) => -mean * Math.log(uniform()),
    spread(cv) {
      const variance = Math.log(1 + cv * cv);
      return Math.exp(Math.sqrt(variance) * normal() - variance / 2);
    },
  };
}
