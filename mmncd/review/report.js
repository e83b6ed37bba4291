// Users' text reaches the page only through textContent, value and attributes, never as markup.
"use strict";

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const source = (webp) => `data:image/webp;base64,${webp}`;

const OVERVIEW = 28; // new classes that get a cover photo and a caption on the map
const data = JSON.parse($("#data").textContent);
const photos = Object.values(data.photos);
const map = $("#map");
const preview = $("#preview");

const classes = $$(".card").map((card) => ({
  card,
  label: card.dataset.label,
  size: Number(card.dataset.size),
  input: $("input", card), // null for a known class
  photos: photos.filter((photo) => photo.label === card.dataset.label),
}));
const newClasses = classes.filter((item) => item.input);
const typed = (item) => item.input?.value.trim() ?? "";
const nameOf = (item) => typed(item) || item.label;

// ---- Photos

function showPreview(photo, event) {
  $(".pointed", map)?.classList.remove("pointed");
  preview.hidden = !photo;
  if (!photo) return;
  photo.dot?.classList.add("pointed");
  $("img", preview).src = source(photo.webp);
  $("b", preview).textContent = photo.owner ? nameOf(photo.owner) : photo.label;
  $("span", preview).textContent = photo.owner ? `Confidence ${photo.confidence.toFixed(2)}` : "Known class";
  $("bdi", preview).textContent = photo.path ?? "";
  const beside = (at, size, room) => Math.max(4, at + size + 24 < room ? at + 16 : at - size - 16);
  preview.style.left = `${beside(event.clientX, preview.offsetWidth, innerWidth)}px`;
  preview.style.top = `${beside(event.clientY, preview.offsetHeight, innerHeight)}px`;
}

function thumbnail(photo) {
  return make("img", {
    loading: "lazy",
    src: source(photo.webp),
    alt: photo.path ?? "",
    onmousemove: (event) => showPreview(photo, event),
    onmouseleave: () => showPreview(null),
  });
}

function fillCard({ card, photos }) {
  for (const box of $$("[data-photos]", card)) {
    const indices = box.dataset.photos.split(" ").filter(Boolean);
    box.append(...indices.map((index) => thumbnail(data.photos[index])));
  }
  const nearest = $(".nearest", card);
  const label = nearest?.dataset.example;
  if (nearest && Object.hasOwn(data.examples, label)) {
    nearest.prepend(thumbnail({ label, webp: data.examples[label] }));
  }
  const more = $(".more", card);
  const invitation = more?.textContent;
  more?.addEventListener("click", () => {
    const all = $(".all", card);
    const open = all.hidden;
    all.replaceChildren(...photos.sort((a, b) => b.confidence - a.confidence).map(thumbnail));
    all.hidden = !open;
    $(".featured", card).hidden = open;
    more.textContent = open ? "Show fewer" : invitation;
    more.ariaExpanded = open;
  });
}

function addCover(item) {
  const photo = $(".typical img", item.card);
  if (!photo) return;
  item.cover = $("#covers").appendChild(make("button", { onclick: () => goTo(item) }));
  item.cover.append(make("img", { src: photo.src, alt: "" }), make("span"));
}

// ---- The map

function draw(parent, tag, attributes = {}) {
  const element = document.createElementNS(map.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function drawMap() {
  const r = Math.min(9, 220 / Math.sqrt(photos.length)); // just under half the gap that the layout leaves
  for (const item of [...classes].reverse()) {
    item.dots = draw(map, "g");
    for (const photo of item.photos) {
      [photo.x, photo.y] = photo.place.map((share) => share * 1000);
      photo.owner = item;
      photo.dot = draw(item.dots, "circle", { cx: photo.x, cy: photo.y, r });
    }
  }
  for (const item of newClasses.slice(0, OVERVIEW).filter((item) => item.photos.length)) {
    const quantile = (axis, share) =>
      item.photos.map((photo) => photo[axis]).sort((a, b) => a - b)[Math.floor(item.photos.length * share)];
    const x = Math.min(Math.max(quantile("x", 0.5), 70), 930);
    item.caption = draw(map, "text", { x, y: quantile("y", 0.1) - 28 });
  }
}

function photoAt(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
  const distance = (photo) => Math.hypot(photo.x - x, photo.y - y);
  const nearest = photos.reduce((best, photo) => (distance(photo) < distance(best) ? photo : best));
  return distance(nearest) < 30 ? nearest : null;
}

function highlight(chosen) {
  for (const item of classes) {
    const faded = Boolean(chosen) && nameOf(item) !== nameOf(chosen);
    for (const element of [item.dots, item.caption]) element?.classList.toggle("faded", faded);
  }
}

function goTo(item) {
  item.card.scrollIntoView({ block: "center" });
  item.input?.focus({ preventScroll: true });
}

// ---- Names

function showNames() {
  const groups = new Map(classes.map((item) => [nameOf(item), []]));
  for (const item of classes) groups.get(nameOf(item)).push(item);
  for (const [name, group] of groups) {
    const known = data.known.includes(name);
    const rank = classes.indexOf(group[0]);
    // Steps of the golden angle keep any number of hues far apart.
    const colour = known ? "var(--grey)" : `oklch(${[0.6, 0.76, 0.68][rank % 3]} 0.16 ${260 + rank * 137.5})`;
    const total = group.reduce((sum, item) => sum + item.size, 0).toLocaleString("en");
    for (const item of group) {
      for (const element of [item.card, item.dots, item.share, item.cover]) element?.style.setProperty("--colour", colour);
      item.share.title = `${name}: ${item.size}`;
      if (item.cover) item.cover.lastChild.textContent = name;
      if (item.caption) item.caption.textContent = name.length > 18 ? `${name.slice(0, 17)}…` : name;
      if (!item.input) continue;
      const others = group.filter((other) => other !== item).map((other) => other.label);
      const note = $(".merged", item.card);
      note.hidden = !known && !others.length;
      note.textContent = known
        ? `Joins the known class ${name}`
        : `Merged with ${others.join(", ")}: ${total} images in all`;
    }
  }
  $("#progress").textContent = `${newClasses.filter(typed).length} of ${newClasses.length} named`;
}

function suggestNames() {
  const names = new Set([...newClasses.map(typed).filter(Boolean), ...data.known]);
  $("#names").replaceChildren(...[...names].map((value) => make("option", { value })));
}

// Browsers may deny storage to a local file. The page then works without it.
function remember() {
  try {
    localStorage.setItem(`mmncd-${data.key}`, JSON.stringify(newClasses.map(typed)));
  } catch {}
}

function recall() {
  try {
    JSON.parse(localStorage.getItem(`mmncd-${data.key}`)).forEach((name, i) => (newClasses[i].input.value = name));
  } catch {}
}

// The same form as write_table in files/tables.py.
function saveNames() {
  const guard = (text) => (/^'*[-=+@\s]/.test(text) ? `'${text}` : text);
  const rows = newClasses.map((item) => `${item.label},"${guard(typed(item)).replaceAll('"', '""')}"\r\n`);
  const text = `label,name\r\n${rows.join("")}`;
  const file = new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "names.csv" }).click();
}

// ---- Start

drawMap();
for (const item of classes) {
  fillCard(item);
  if (newClasses.slice(0, OVERVIEW).includes(item)) addCover(item);
  item.share = $("#shares").appendChild(make("i", { onclick: () => goTo(item) }));
  item.share.style.flex = item.size;
  for (const element of [item.card, item.share, item.cover].filter(Boolean)) {
    element.onmouseenter = () => highlight(item);
    element.onmouseleave = () => highlight(null);
  }
}
newClasses.forEach(({ input }, i) => {
  input.oninput = () => {
    showNames();
    remember();
  };
  input.onfocus = suggestNames;
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing && newClasses[i + 1]) goTo(newClasses[i + 1]);
  };
});
map.onmousemove = (event) => showPreview(photoAt(event), event);
map.onmouseleave = () => showPreview(null);
map.onclick = (event) => {
  const photo = photoAt(event);
  if (photo) goTo(photo.owner);
};
$("#save").onclick = saveNames;
recall();
showNames();
