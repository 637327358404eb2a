// Building the page. Names come from users' files, so they only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const shape = (tag, attributes = {}, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);
export const icon = () => shape("svg", { class: "icon", "aria-hidden": true }, shape("use"));

export function setIcon(use, tone) {
  if (use.getAttribute("href") !== `#icon-${tone}`) use.setAttribute("href", `#icon-${tone}`);
}

/** Leaves equal text alone, so that a selection survives and a screen reader stays quiet. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Make a node's children follow a list. A child lives as long as its key does, so a click that
 * spans an update still lands. `create(item)` returns a node, and `update(node, item)` fills it.
 */
export function syncChildren(parent, items, { key, create, update }) {
  const keys = new Set(items.map((item) => String(key(item))));
  [...parent.children].filter((child) => !keys.has(child.dataset.key)).forEach((child) => child.remove());
  const existing = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  items.forEach((item, index) => {
    const child = existing.get(String(key(item))) ?? create(item);
    child.dataset.key = key(item);
    update(child, item);
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}
