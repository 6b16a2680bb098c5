// Building and updating the page. Strings only ever become text nodes or attribute values.

const SVG = new Set(["svg", "g", "rect", "path"]);

const present = (value) => value !== false && value !== null && value !== undefined;

/** `h("td.number", {title}, child, [more])`. Null and false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  if (rest[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(rest.shift())) {
      if (present(value)) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...rest.flat(Infinity).filter(present));
  return element;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/**
 * Makes `parent` hold `wanted`, keeping the nodes that it can, so that a refresh disturbs neither
 * focus nor selection nor typing. A node with a `data-key` is only ever reused for the same key.
 */
export function patch(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const pairs = wanted.map((node) => [spare.get(identity(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  pairs.forEach(([kept, node], place) => {
    if (kept && !kept.isEqualNode(node)) update(kept, node);
    const there = parent.childNodes[place] ?? null;
    if (there !== (kept ?? node)) parent.insertBefore(kept ?? node, there);
  });
}

function update(kept, node) {
  if (kept.nodeType === Node.TEXT_NODE) {
    kept.data = node.data;
    return;
  }
  for (const name of kept.getAttributeNames()) {
    if (name !== "open" && !node.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  patch(kept, [...node.childNodes]);
}
