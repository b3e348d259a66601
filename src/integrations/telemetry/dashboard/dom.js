// Lane names and reasons are other people's text. They enter the page only through these functions, as text nodes.

export const find = (selector) => document.querySelector(selector);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** Empty text hides the node. Unchanged text is left alone, so that a selection survives. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = text === '';
}

/** Moves only the nodes that are out of place, so that focus and scrolling survive. */
export function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of Array.from(parent.children)) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, index) => {
    // A node that is moved loses the focus, so the others move past that one.
    if (node.contains(document.activeElement))
      while (parent.children[index] !== node) parent.append(parent.children[index]);
    else if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}

/** Returns a function that shows a list of plain data, and keeps the nodes of items that it already shows. */
export function listIn(parent, render) {
  let nodes = new Map();
  return (items) => {
    const keyed = items.map((item) => [JSON.stringify(item), item]);
    nodes = new Map(keyed.map(([key, item]) => [key, nodes.get(key) ?? render(item)]));
    setChildren(parent, [...nodes.values()]);
  };
}

export function meter(label, value, fraction) {
  const bar = element('i');
  bar.style.width = `${100 * Math.min(1, fraction || 0)}%`;
  const node = element('div', 'meter', element('small', '', label), element('b', '', value), element('span', '', bar));
  if (fraction >= 0.9) node.dataset.tone = 'warn';
  return node;
}
