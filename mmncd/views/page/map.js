// The map: one dot for each photo of a sample.

const map = $("#map");
const preview = $("#preview");
let dots = []; // { row, x, y, circle }

function draw(tag, attributes) {
  const element = document.createElementNS(map.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return map.appendChild(element);
}

// `places` has each row's x and y, from 0 to 1.
function drawMap(places) {
  const entries = Object.entries(places);
  const r = Math.min(9, 220 / Math.sqrt(entries.length)); // just under half the gap that the layout leaves
  if (entries.length !== dots.length) {
    dots = entries.map(([row, [x, y]]) => ({ row: Number(row), x: 1000 * x, y: 1000 * y }));
    for (const dot of dots) dot.circle = draw("circle", { cx: dot.x, cy: dot.y, r });
  }
  $("#dots").textContent = dots.length < view.summary.num_images ? `a sample of ${number(dots.length)}` : "every image";
  colourMap();
}

function colourMap() {
  for (const { row, circle } of dots) circle.style.fill = photos[row].id === JUNK ? "none" : colourOf(classes.get(photos[row].id));
  for (const caption of $$("text", map)) caption.remove();
  for (const item of newClasses().slice(0, OVERVIEW)) {
    const own = dots.filter((dot) => photos[dot.row].id === item.id);
    if (!own.length) continue;
    const quantile = (axis, share) => own.map((dot) => dot[axis]).sort((a, b) => a - b)[Math.floor(own.length * share)];
    const caption = draw("text", { x: Math.min(Math.max(quantile("x", 0.5), 70), 930), y: quantile("y", 0.2) - 28 });
    const name = titleOf(item);
    caption.textContent = name.length > 18 ? `${name.slice(0, 17)}…` : name;
  }
}

// While the mouse is over `element`, the dots of other classes fade.
function highlighting(element, id) {
  const fade = (group) => {
    for (const { row, circle } of dots) circle.classList.toggle("faded", Boolean(group) && classes.get(photos[row].id)?.group !== group);
  };
  element.onpointerenter = ({ pointerType }) => pointerType === "mouse" && fade(classes.get(id)?.group);
  element.onpointerleave = () => fade(null);
  return element;
}

function dotAt(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
  const distance = (dot) => (dot ? Math.hypot(dot.x - x, dot.y - y) : 40);
  return dots.reduce((best, dot) => (distance(dot) < distance(best) ? dot : best), null);
}

function showPreview(dot, event) {
  $(".pointed", map)?.classList.remove("pointed");
  preview.hidden = !dot;
  if (!dot) return;
  const photo = photos[dot.row];
  dot.circle.classList.add("pointed");
  $("img", preview).src = source.thumbnail(dot.row);
  $("b", preview).textContent = titleOf(classes.get(photo.id));
  $("span", preview).textContent = `Confidence ${photo.confidence.toFixed(2)}`;
  $("bdi", preview).textContent = photo.path;
  const beside = (at, size, room) => Math.max(4, at + size + 24 < room ? at + 16 : at - size - 16);
  preview.style.left = `${beside(event.clientX, preview.offsetWidth, innerWidth)}px`;
  preview.style.top = `${beside(event.clientY, preview.offsetHeight, innerHeight)}px`;
}

map.onpointermove = (event) => event.pointerType === "mouse" && showPreview(dotAt(event), event);
map.onpointerleave = () => showPreview(null);
map.onclick = (event) => {
  const dot = dotAt(event);
  showPreview(null);
  if (dot) showPhoto(dot.row);
};
