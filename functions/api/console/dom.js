// Building and updating the page. Strings only ever become text nodes or attribute values.

const SVG_TAGS = new Set(["svg", "g", "rect", "path"]);

const isPresent = (value) => value !== false && value !== null && value !== undefined;

/** Builds an element: `h("td.number", {title}, child, [more])`. Null and false are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  if (rest[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(rest.shift())) {
      if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...rest.flat(Infinity).filter(isPresent));
  return element;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/**
 * Makes `parent` hold `wanted`, keeping the nodes that it can, so that a refresh disturbs neither
 * focus nor selection nor typing. A node with a `data-key` is only ever reused for the same key.
 */
export function patch(parent, wanted) {
  const reusable = Map.groupBy(parent.childNodes, identity);
  const pairs = wanted.map((node) => [reusable.get(identity(node))?.shift(), node]);
  for (const node of [...reusable.values()].flat()) node.remove();
  pairs.forEach(([kept, node], position) => {
    if (kept && !kept.isEqualNode(node)) update(kept, node);
    const occupant = parent.childNodes[position] ?? null;
    if (occupant !== (kept ?? node)) parent.insertBefore(kept ?? node, occupant);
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
