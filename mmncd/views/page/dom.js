// The one way to draw: `h` describes elements, and `patch` makes the document so.
// Users' text only ever becomes text nodes and attributes, never markup.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

// h("button.plain", { onclick }, "Text"). The properties may be left out, and so is a child that is false or missing.
function h(selector, ...children) {
  const props = children[0]?.constructor === Object && !children[0].selector ? children.shift() : {};
  return { selector, props, children: children.flat(Infinity).filter(Boolean) };
}

// An element with the same selector and `key` is kept, and so are its focus, its scrolling and its image.
function patch(parent, children) {
  if (!children.length && !parent.firstChild) return;
  const counts = new Map();
  const keys = children.map(({ selector = "", props }) => {
    const key = `${selector} ${props?.key}`;
    return `${key} ${counts.set(key, (counts.get(key) ?? 0) + 1).get(key)}`;
  });
  const [wanted, kept] = [new Set(keys), new Map()];
  for (const node of [...parent.childNodes]) {
    if (wanted.has(node.key)) kept.set(node.key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  children.forEach((child, index) => {
    const node = kept.get(keys[index]) ?? Object.assign(create(child, parent), { key: keys[index] });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (child.selector) fill(node, child);
    else if (node.data !== child) node.data = child;
  });
}

function create({ selector }, parent) {
  if (!selector) return new Text();
  const [tag, ...marks] = selector.split(/(?=[.#])/);
  const node = document.createElementNS(tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
  for (const mark of marks) mark[0] === "#" ? (node.id = mark.slice(1)) : node.classList.add(mark.slice(1));
  return node;
}

function fill(node, { props, children }) {
  patch(node, children);
  for (const name of Object.keys({ ...node.props, ...props })) {
    const value = props[name] ?? false;
    if (name === "value" || name === "checked") String(node[name]) === String(value) || (node[name] = value);
    else if (name === "key" || value === (node.props?.[name] ?? false)) continue;
    else if (name.startsWith("on")) node[name] = value || null;
    else if (value === false) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  node.props = props;
}

// ---- Focus

const spots = new WeakMap(); // where the focus last was, in the page and in each dialog
const topLayer = () => $$("dialog").at(-1) ?? document.body;

// If `change` takes the focused element away, the focus goes to the like of it that is now in its place.
function keepingFocus(change) {
  const element = document.activeElement;
  if (element !== document.body) {
    const like = [element.localName, ...element.classList].join(".");
    const places = [];
    for (let box = element.parentElement; box; box = box.parentElement) {
      if (box.matches("section, article, aside, dialog, body")) places.push([box, $$(like, box).indexOf(element)]);
    }
    spots.set(topLayer(), { element, like, places });
  }
  const layer = topLayer();
  change();
  for (const dialog of $$("dialog:not([open])")) dialog.showModal();
  const spot = spots.get(topLayer());
  if (!spot || document.activeElement !== document.body || (element === document.body && layer === topLayer())) return;
  const heirs = spot.places
    .filter(([box]) => box.isConnected)
    .map(([box, index]) =>
      $$(spot.like, box)
        .slice(0, index + 1)
        .at(-1),
    );
  [spot.element, ...heirs, $("main")].find((each) => each?.isConnected).focus({ preventScroll: true });
}
