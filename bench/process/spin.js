/** Keeps a thread busy. Plain JavaScript, since Piscina's threads load it with no TypeScript loader. */
export default function spin(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}
