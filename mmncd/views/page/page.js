// What the offline report and the served page share. offline.js or live.js supplies `source` and `start`.
// Users' text reaches the page only through textContent, value and attributes, never as markup.
"use strict";

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}
const number = (value) => value.toLocaleString("en");
const counted = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
const plain = (name) => name.normalize("NFC").trim().split(/\s+/).join(" ");
const sameName = (name) => plain(name).toLowerCase();

const JUNK = -2;
const OVERVIEW = 28; // new classes that get a cover photo and a caption on the map
let view = JSON.parse($("#data").textContent);
const photos = {}; // by row: every photo that the page has met
const cards = new Map(); // by class id
let classes = new Map(); // by class id
const titleOf = (item) => item?.name || item?.label || "";
const newClasses = () => view.classes.filter((item) => item.isNew);

// ---- The whole page

function render() {
  Object.assign(photos, view.photos);
  classes = new Map(view.classes.map((item) => [item.id, item]));
  // Offline, classes of one name are merged only once the names are used. A known class leads its group.
  const groups = Map.groupBy(view.classes, (item) => (item.id === JUNK ? JUNK : sameName(titleOf(item))));
  for (const group of groups.values()) for (const item of group) item.group = group;
  renderFigures([...groups.values()].filter(([first]) => first.id !== JUNK));
  renderCards();
  renderOverview();
  colourMap();
  $("#progress").textContent = `${newClasses().filter((item) => item.name).length} of ${newClasses().length} named`;
}

function colourOf(item) {
  const [{ id, isNew }] = item?.group ?? [{}];
  // Steps of the golden angle keep any number of hues far apart.
  return isNew ? `oklch(${[0.6, 0.76, 0.68][id % 3]} 0.16 ${260 + id * 137.5})` : "var(--grey)";
}

const sizeOf = (items) => items.reduce((sum, item) => sum + item.size, 0);

function renderFigures(groups) {
  const { summary } = view;
  const fresh = groups.filter(([first]) => first.isNew);
  const known = groups.filter(([first]) => !first.isNew);
  const range = summary.num_new_range.join(" to ");
  const figure = (title, value, note) => make("div", {}, make("dt", {}, title), make("dd", {}, make("b", {}, value), note));
  const check = summary.self_check;
  $("h1 span").textContent = `${fresh.length ? counted(fresh.length, "new class", "new classes") : "No new classes"} in`;
  $("dl").replaceChildren(
    figure("New classes", number(fresh.length), `${summary.num_new_estimated ? "likely" : "the estimate is"} ${range}`),
    figure("Images in new classes", number(sizeOf(fresh.flat())), `of ${number(summary.num_images)} read`),
    figure("Images in known classes", number(sizeOf(known.flat())), `in ${known.filter(sizeOf).length} of ${known.length} classes`),
    figure("Left out", number(summary.num_skipped + summary.num_junk), `${summary.num_skipped} skipped, ${summary.num_junk} junk`),
    check === null
      ? figure("Self-check", "–", "needs more known classes")
      : figure("Self-check", `${Math.round(100 * check)}%`, "right on hidden known classes"),
  );
  $("#warnings").replaceChildren(...[...(view.problems ?? []), ...summary.warnings].map((text) => make("p", { className: "warning" }, text)));
}

function renderOverview() {
  const button = (item, tag, ...children) => {
    const element = make(tag, { onclick: () => goTo(item.id), title: `${titleOf(item)}: ${item.size}` }, ...children);
    element.style.setProperty("--colour", colourOf(item));
    return highlighting(element, item.id);
  };
  const covers = newClasses().filter((item) => photos[item.example]);
  $("#covers").replaceChildren(
    ...covers.slice(0, OVERVIEW).map((item) => button(item, "button", picture(item.example), make("span", {}, titleOf(item)))),
  );
  const shares = [...newClasses(), ...view.classes.filter((item) => !item.isNew && item.size)];
  $("#shares").replaceChildren(...shares.map((item) => button(item, "i")));
  shares.forEach((item, index) => ($("#shares").children[index].style.flex = item.size));
}

// ---- Cards. Each outlives a change, so that a field keeps its focus and a list its length.

function renderCards() {
  const shown = view.classes.filter((item) => item.size);
  for (const [id, card] of cards) {
    if (classes.get(id)?.size) continue;
    card.remove();
    cards.delete(id);
  }
  const sections = Map.groupBy(shown, (item) => (item.isNew ? "new" : item.id === JUNK ? "junk" : "known"));
  for (const name of ["new", "known", "junk"]) {
    const items = sections.get(name) ?? [];
    const box = $(`#${name} .cards`);
    items.forEach((item, index) => {
      if (!cards.has(item.id)) cards.set(item.id, makeCard(item, name));
      if (box.children[index] !== cards.get(item.id)) box.insertBefore(cards.get(item.id), box.children[index] ?? null);
      fillCard(item);
    });
    if (name === "junk") $("#junk").hidden = !items.length;
    else $(`#${name} .empty`).hidden = items.length > 0;
  }
}

function makeCard({ id, label, isNew }, kind) {
  const input = isNew && make("input", { dir: "auto", autocomplete: "off", placeholder: "Name this class" });
  if (input) {
    input.ariaLabel = `Name for ${label}`;
    input.setAttribute("list", "names");
    input.onfocus = suggestNames;
    for (const type of ["input", "change", "blur"]) input.addEventListener(type, () => (input.isTyping = type === "input"));
    input[source.namesAtOnce ? "oninput" : "onchange"] = () => source.rename(id, input.value);
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      const next = newClasses()[newClasses().findIndex((item) => item.id === id) + 1];
      if (next) goTo(next.id);
      else input.blur();
    };
  }
  const heading = make("h3", {}, make("i", { className: "dot" }), make("bdi"));
  const more = make("button", { className: "link more", onclick: () => expand(id, card.pages ? 0 : 1) });
  const card = make(
    "article",
    { className: `card ${kind}`, pages: 0 },
    make("header", {}, heading, input, make("span", { className: "size" })),
    make("p", { className: "merged" }),
    make("div", { className: "featured" }),
    make("div", { className: "photos all", hidden: true }),
    make("button", { className: "link further", hidden: true, onclick: () => expand(id, card.pages + 1) }),
    make("footer", {}, make("span", { className: "nearest" }), ...source.toolsFor(id), more),
  );
  card.dataset.label = label;
  return highlighting(card, id);
}

function fillCard(item) {
  const card = cards.get(item.id);
  const input = $("input", card);
  const [leader] = item.group;
  const others = item.group.filter((other) => other !== item).map((other) => other.label);
  card.style.setProperty("--colour", colourOf(item));
  if (input && !input.isTyping) input.value = item.name;
  $("h3 bdi", card).textContent = item.isNew ? item.label : titleOf(item);
  $(".size", card).textContent = counted(item.size, "image");
  $(".merged", card).hidden = !item.isNew || !others.length;
  $(".merged", card).textContent = leader.isNew
    ? `Merged with ${others.join(", ")}: ${number(sizeOf(item.group))} images in all`
    : `Joins the known class ${titleOf(leader)}`;

  const nearest = classes.get(item.nearest);
  const featured = [...item.typical, ...item.doubtful];
  const content = JSON.stringify([item.size, titleOf(nearest), featured.map((row) => photos[row]), card.pages && view.version]);
  if (card.content === content) return;
  card.content = content;
  const part = (className, title, rows) =>
    rows.length && make("div", { className }, make("h4", {}, title), make("div", { className: "photos" }, ...tiles(rows)));
  const parts = [part("typical", item.id === JUNK ? "" : "Most typical", item.typical), part("doubtful", "Most doubtful", item.doubtful)];
  refill($(".featured", card), parts.filter(Boolean));
  $(".nearest", card).replaceChildren(
    ...(nearest ? [picture(nearest.example), make("span", {}, "Nearest known class ", make("bdi", {}, titleOf(nearest)))] : []),
  );
  expand(item.id, card.pages);
}

// Show the first `pages` of a class's photos, or with none its typical and doubtful ones.
async function expand(id, pages) {
  const card = cards.get(id);
  const item = classes.get(id);
  const available = source.available(item);
  const turn = (card.turn = Symbol());
  card.pages = pages;
  const rows = pages ? await source.members(id, pages) : [];
  if (card.turn !== turn) return;
  refill($(".all", card), tiles(rows));
  $(".all", card).hidden = !pages;
  $(".featured", card).hidden = pages > 0;
  $(".further", card).hidden = !pages || rows.length >= available;
  $(".further", card).textContent = `Show more (${number(rows.length)} of ${number(available)} shown)`;
  const more = $(".more", card);
  more.hidden = !pages && available <= 3;
  more.textContent = pages ? "Show fewer" : `Show ${available === item.size ? "all" : "a sample of"} ${number(available)}`;
  more.ariaExpanded = pages > 0;
}

// Replace tiles. The keyboard's focus stays on the same photo, or else at the same place.
function refill(box, children) {
  const before = $$(".open", box);
  const index = before.indexOf(document.activeElement);
  box.replaceChildren(...children);
  if (index < 0) return;
  const after = $$(".open", box);
  (after.find((other) => other.row === before[index].row) ?? after[Math.min(index, after.length - 1)])?.focus({ preventScroll: true });
}

function goTo(id) {
  const card = cards.get(id);
  card?.scrollIntoView({ block: "start" });
  $("input", card)?.focus({ preventScroll: true });
}

function suggestNames() {
  const named = view.classes.filter((item) => item.id !== JUNK && (item.name || !item.isNew));
  $("#names").replaceChildren(...[...new Set(named.map(titleOf))].map((value) => make("option", { value })));
}

// ---- Photos

function picture(row, alt = "") {
  return photos[row] ? make("img", { loading: "lazy", src: source.thumbnail(row), alt, draggable: false }) : "";
}

function tiles(rows, caption) {
  const present = rows.filter((row) => photos[row]);
  return present.map((row) => {
    const open = make("button", { className: "open", row, onclick: () => showPhoto(row, present) }, picture(row, photos[row].path));
    const tile = make("div", { className: "tile", row }, open, caption && make("small", { title: caption(row) }, caption(row)));
    return source.decorate(tile);
  });
}

const viewer = $("#viewer");

// A photo as large as there is one, or a box beside its frame. A thumbnail stands in while the photo loads.
function showLarge(dialog, row) {
  const [image, canvas, { box }] = [$(".large", dialog), $(".frame", dialog), photos[row]];
  Object.assign(image, { src: source.thumbnail(row), row });
  Object.assign(canvas, { hidden: !box, width: 0 });
  const frame = make("img", { src: source.frame(row) });
  frame.onload = () => image.row === row && (box ? markBox(canvas, frame, box) : (image.src = frame.src));
}

function markBox(canvas, frame, [x, y, across, down]) {
  const scale = 1600 / Math.max(frame.width, frame.height);
  const { width, height } = Object.assign(canvas, { width: frame.width * scale, height: frame.height * scale });
  const pen = canvas.getContext("2d");
  pen.drawImage(frame, 0, 0, width, height);
  for (const [strokeStyle, lineWidth] of [["#000", 14], ["#ffd60a", 7]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(x * width, y * height, across * width, down * height);
  }
}

// Open a photo, with `rows` to step through.
function showPhoto(row, rows = [row]) {
  const photo = photos[row];
  const status = photo.answered ? "your answer" : photo.known ? "a known photo" : `confidence ${photo.confidence.toFixed(2)}`;
  Object.assign(viewer, { row, rows });
  $("b", viewer).textContent = titleOf(classes.get(photo.id));
  $(".soft", viewer).textContent = status;
  $(".path", viewer).textContent = photo.path;
  showLarge(viewer, row);
  for (const [name, by] of [["previous", -1], ["next", 1]]) {
    const other = rows[rows.indexOf(row) + by];
    Object.assign($(`.${name}`, viewer), { ariaDisabled: other === undefined, onclick: () => other !== undefined && showPhoto(other, rows) });
  }
  if (!viewer.open) {
    viewer.showModal();
    $(".close", viewer).focus();
  }
  viewer.dispatchEvent(new Event("photo"));
}

viewer.onkeydown = ({ key }) => $({ ArrowLeft: ".previous", ArrowRight: ".next" }[key] ?? "none", viewer)?.click();
for (const dialog of $$("dialog")) {
  $(".close", dialog).onclick = () => dialog.close();
  dialog.onclick = ({ target, offsetX: x, offsetY: y }) => {
    const isOutside = x < 0 || y < 0 || x > dialog.offsetWidth || y > dialog.offsetHeight;
    if (target === dialog && isOutside) dialog.close();
  };
}

// Arrows go from photo to photo.
document.addEventListener("keydown", (event) => {
  const { key, target, altKey } = event;
  const [x, y] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key] ?? [];
  if (x === undefined || altKey || !target.matches("main .open")) return;
  event.preventDefault();
  const all = $$("main .open").filter((other) => other.offsetParent);
  const from = target.getBoundingClientRect();
  const distance = (other) => {
    const to = other.getBoundingClientRect();
    return (to.y - from.y) * y > 5 ? Math.abs(to.y - from.y) * 10 + Math.abs(to.x - from.x) : Infinity;
  };
  (x ? all[all.indexOf(target) + x] : all.reduce((best, other) => (distance(other) < distance(best) ? other : best), target))?.focus();
});
