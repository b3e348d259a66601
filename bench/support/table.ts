export type Cell = string | number;

const startsWithNumber = /^[-+×x]?\d/;

/**
 * A Markdown table with aligned columns, so that it reads in a terminal and pastes into the docs.
 * Columns of figures are aligned right. Round a number before passing it, or pass it as text.
 */
export function formatTable(header: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const texts = rows.map((row) => row.map((cell) => (typeof cell === 'number' ? cell.toLocaleString('en-US') : cell)));
  const columns = header.map((title, column) => {
    const cells = texts.map((row) => row[column] ?? '');
    const width = Math.max(3, title.length, ...cells.map((cell) => cell.length));
    const isFigures = column > 0 && cells.every((cell) => cell === '' || startsWithNumber.test(cell));
    const pad = (text: string): string => (isFigures ? text.padStart(width) : text.padEnd(width));
    return [pad(title), (isFigures ? ':' : '').padStart(width, '-'), ...cells.map(pad)];
  });
  const lines = Array.from({ length: rows.length + 2 }, (_, line) => columns.map((column) => column[line]));
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export function printTable(header: readonly string[], rows: readonly (readonly Cell[])[]): void {
  console.log(`${formatTable(header, rows)}\n`);
}
