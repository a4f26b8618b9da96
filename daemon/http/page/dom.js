// Building and updating elements. Text only ever enters the page as text nodes and attribute values.

const SVG_TAGS = ["svg", "line", "polyline", "circle", "rect", "text"];

// A child that is null, undefined, false or empty is left out.
function make(tag, attributes, ...children) {
  const node = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const small = (...children) => children.some(Boolean) && make("small", {}, children);
const chip = (tone, text) => make("span", { class: `chip ${tone}` }, text);
const section = (id, title, ...children) => make("section", { id }, title && make("h2", {}, title), children);

function table(headings, rows) {
  const heading = make("tr", {}, headings.map(text => make("th", { scope: "col" }, text)));
  return make("table", {}, make("thead", {}, heading), make("tbody", {}, rows));
}

// Makes the children of `shown` like those of `wanted`. It touches only what differs, so the reader's
// selection, focus and open lists survive a refresh. An id or a data-key says which elements are the same.
function update(shown, wanted) {
  const keyOf = node => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
  const spare = new Map(groups([...shown.childNodes], keyOf));
  const matches = [...wanted.childNodes].map(node => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();

  let next = shown.firstChild;
  for (const [old, node] of matches) {
    if (old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? node, next);
    if (!old) continue;
    if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    if (old.nodeType !== Node.ELEMENT_NODE) continue;
    for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
      const value = node.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    update(old, node);
  }
}
