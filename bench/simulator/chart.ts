export interface Line {
  readonly label: string;
  readonly colour: string;
  readonly width: number;
  /** Evenly spaced over the chart's seconds. */
  readonly values: readonly number[];
}

const [WIDTH, HEIGHT] = [720, 260];
const [LEFT, RIGHT, TOP, BOTTOM] = [44, 700, 52, 234];
const LEVELS = [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000];
const TIME_STEPS = [5, 10, 30, 60, 120, 300, 600, 1200, 3600];
const POINTS = 400;

/** An SVG line chart over time. The scale is logarithmic, since a limit that runs away is 100 times too high. */
export function drawChart(title: string, seconds: number, lines: readonly Line[]): string {
  const values = lines.flatMap((line) => line.values);
  const low = LEVELS.findLast((level) => level <= Math.min(...values)) ?? 1;
  const high = LEVELS.find((level) => level > low && level >= Math.max(...values)) ?? Math.max(...values);
  const x = (share: number): number => Math.round(LEFT + share * (RIGHT - LEFT));
  const y = (value: number): number =>
    Math.round(BOTTOM - ((BOTTOM - TOP) * Math.log(Math.max(low, value) / low)) / Math.log(high / low));

  const levels = LEVELS.filter((level) => level >= low && level <= high).map(
    (level) =>
      `<path d="M${LEFT} ${y(level)}H${RIGHT}" stroke="#e4e4e4"/>` +
      `<text x="${LEFT - 6}" y="${y(level) + 4}" text-anchor="end">${level}</text>`,
  );
  const step = TIME_STEPS.find((each) => seconds / each <= 8) ?? seconds;
  const times = Array.from(
    { length: Math.floor(seconds / step) + 1 },
    (_, i) => `<text x="${x((i * step) / seconds)}" y="${BOTTOM + 18}" text-anchor="middle">${i * step} s</text>`,
  );

  let legendX = LEFT;
  const drawn = lines.map(({ label, colour, width, values }) => {
    const stride = Math.ceil(values.length / POINTS);
    const points = values.flatMap((value, i) => (i % stride ? [] : `${x(i / (values.length - 1))},${y(value)}`));
    const keyX = legendX;
    legendX += 40 + 6.4 * label.length;
    return (
      `<path d="M${keyX.toFixed()} 36h16M${points.join(' ')}" fill="none" stroke="${colour}" stroke-width="${width}"/>` +
      `<text x="${(keyX + 20).toFixed()}" y="40">${label}</text>`
    );
  });

  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}" viewBox="0 0 ${WIDTH} ${HEIGHT}"` +
      ' font-family="sans-serif" font-size="12" fill="#333" stroke-linejoin="round" role="img">',
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    `<text x="${LEFT}" y="19" font-size="14" font-weight="bold">${title}</text>`,
    ...levels,
    ...times,
    ...drawn,
    '</svg>\n',
  ].join('\n');
}
