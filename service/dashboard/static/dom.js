// Building the page. Strings only ever become text nodes, so users' names cannot be markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const muted = (...children) => element("span", { className: "muted" }, ...children);

/** Sets how much of a bar or a cell the style sheet fills. */
export function filled(node, share) {
  node.style.setProperty("--filled", `${100 * share}%`);
  return node;
}

/**
 * Gives `parent` one child for each key. Children that stay are not touched, so a refresh takes
 * away neither the focus nor a click that is under way.
 */
export function keepChildren(parent, keys, create) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const children = keys.map((key, index) => {
    const child = old.get(String(key)) ?? create(key, index);
    child.dataset.key = key;
    old.delete(String(key));
    return child;
  });
  for (const child of old.values()) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
  });
  return children;
}
