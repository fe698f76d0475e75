// Builds and updates elements. Strings only ever become text nodes, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child instanceof Node || typeof child === "string");

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Makes parent hold these children. It touches only what differs, so that focus,
// hover and selection outlive an update.
export function render(parent, ...children) {
  const wanted = html("div", {}, children);
  const focused = document.activeElement;
  const name = focused?.dataset?.name;
  patchChildren(parent, wanted);
  if (name === undefined || (focused.isConnected && focused.dataset.name === name)) return;
  // The list has changed under the focus, which follows its name.
  focused.blur();
  [...parent.querySelectorAll("[data-name]")].find((element) => element.dataset.name === name)?.focus({ preventScroll: true });
}

function patchChildren(old, wanted) {
  const have = [...old.childNodes];
  const want = [...wanted.childNodes];
  want.forEach((node, i) => (i < have.length ? patch(have[i], node) : old.append(node)));
  have.slice(want.length).forEach((node) => node.remove());
}

function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (old.nodeName !== wanted.nodeName || !(old instanceof Element)) {
    old.replaceWith(wanted);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, wanted);
}
