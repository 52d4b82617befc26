// Brings an element's children in line with new HTML. What stays keeps its focus, its caret and its scrolling.
function patch(element, html) {
  const template = Object.assign(document.createElement("template"), { innerHTML: html });
  patchChildren(element, template.content);
}

function patchChildren(shown, wanted) {
  const olds = [...shown.childNodes];
  const news = [...wanted.childNodes];
  olds.slice(news.length).forEach((old) => old.remove());
  news.forEach((node, place) => (place < olds.length ? patchNode(olds[place], node) : shown.append(node)));
}

function patchNode(old, node) {
  const identity = (each) => [each.nodeName, each.name, each.dataset?.part].join();
  if (identity(old) !== identity(node)) return old.replaceWith(node);
  if (old.dataset?.part || old.isEqualNode(node)) return; // A part is filled on its own.
  if (old.nodeType === Node.TEXT_NODE) return void (old.data = node.data);
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, node);
}
