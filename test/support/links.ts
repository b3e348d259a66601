import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

const markdownIn = (folder, options) =>
  readdirSync(folder, { ...options, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));

const prose = (page) => readFileSync(page, 'utf8').replaceAll(/^ *```.*?^ *```/gms, '');

/** As GitHub names them: a repeated heading gets -1, -2 and so on. */
function anchorsOn(page) {
  const seen = new Map();
  return [...prose(page).matchAll(/^#+ (.*)/gm)].map(({ 1: heading }) => {
    const anchor = heading
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    const repeats = seen.get(anchor) ?? 0;
    seen.set(anchor, repeats + 1);
    return repeats > 0 ? `${anchor}-${repeats}` : anchor;
  });
}

function leadsSomewhere(root, page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  if (relative(root, target).startsWith('..') || !existsSync(target)) return false;
  return anchor === undefined || anchorsOn(target).includes(anchor);
}

/** The links to a missing file or heading, on the pages in `root` and under its docs/. Web links are not followed. */
export function brokenLinks(root) {
  return [...markdownIn(root, {}), ...markdownIn(join(root, 'docs'), { recursive: true })].flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)]
      .filter(({ 1: link }) => !leadsSomewhere(root, page, link))
      .map(({ 1: link }) => `${relative(root, page)}: ${link}`),
  );
}
