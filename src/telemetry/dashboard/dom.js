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
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}
