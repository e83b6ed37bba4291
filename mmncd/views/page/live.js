// The served page. The server holds the truth: an action shows only once it has answered, and so has saved it.

const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token, edition: view.edition })}`;

async function ask(path, { query, body } = {}) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path, query), options).catch(() => {
    throw new Error("The server has stopped. Run mmncd review again; all that the page showed as done is saved.");
  });
  if (!response.ok) throw new Error(await response.text());
  const answer = await response.json();
  Object.assign(photos, answer.photos);
  return answer;
}

function toast(text, isError = false) {
  const element = $("#toast");
  Object.assign(element, { textContent: text, className: isError ? "error" : "" });
  element.hidePopover();
  element.showPopover(); // anew, to lie above a dialog
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => element.hidePopover(), isError ? 9000 : 2500);
}

// Actions and refreshes run one after another, so that a late answer never hides a newer one.
let queue = Promise.resolve();
const inTurn = (work) => (queue = queue.then(work).catch((error) => void toast(error.message, true)));

// `body` may be a function, to be read when the action's turn comes. This resolves to whether it was done.
function act(name, body = {}) {
  return inTurn(async () => {
    document.body.ariaBusy = true;
    try {
      show(await ask(`actions/${name}`, { body: typeof body === "function" ? body() : body }));
    } finally {
      document.body.ariaBusy = false;
    }
    return true;
  });
}

function refresh() {
  if (document.hidden) return;
  // A server that has stopped is reported at the next action.
  inTurn(() => ask("view", { query: { version: view.version, problems: view.problems.length } }).then((next) => next.classes && show(next), () => {}));
}

function show(next) {
  if (next.edition !== view.edition) return location.reload(); // photos have been added, so rows mean other ones
  view = next;
  render();
  renderHints();
  Object.assign($("#undo"), { disabled: !view.undo, title: view.undo ? `Undo ${view.undo} (U)` : "" });
  ask("map").then(({ places }) => drawMap(places), () => {});
}

const source = {
  thumbnail: (row) => address(`thumbnails/${row}`),
  frame: (row) => address(`images/${row}`),
  available: (item) => item.size,
  async members(id, pages) {
    const answers = await Promise.all(Array.from({ length: pages }, (_, page) => ask(`classes/${id}`, { query: { page } })));
    return answers.flatMap((answer) => answer.rows);
  },
  rename: (number, name) => act("rename", { number, name }),
  decorate(tile) {
    const tick = make("button", { className: "tick", tabIndex: -1, ariaLabel: "Select", role: "checkbox" });
    tile.classList.toggle("answered", photos[tile.row].answered);
    tile.append(tick);
    return mark(tile);
  },
  toolsFor(number) {
    const tool = (text, onclick) => make("button", { className: "link", onclick }, text);
    const selectAll = async () => select((await ask(`classes/${number}`, { query: { all: "" } })).rows, true);
    const merge = async () => {
      const into = await pickClass(`Merge ${titleOf(classes.get(number))} into`, classes.get(number).typical, { except: number });
      if (into !== null) act("merge", { number, into });
    };
    const split = () => act("split", { number }).then((done) => done && announceFresh());
    return [tool("Select all", selectAll), ...(number === JUNK ? [] : [tool("Merge…", merge), tool("Split", split)])];
  },
};

function announceFresh() {
  const { id, label, size } = newClasses().at(-1);
  toast(`${counted(size, "photo")} became ${label}.`);
  cards.get(id).scrollIntoView({ block: "center", behavior: "smooth" });
}

// ---- Hints

function renderHints() {
  const slider = $("#count input");
  const count = newClasses().length;
  slider.max = Math.min(Math.max(slider.dataset.max ?? 8, 2 * count), sizeOf(newClasses()), 1000);
  slider.dataset.max ??= Math.max(8, 2 * count);
  Object.assign(slider, { value: count, disabled: !count });
  $("#count output").textContent = counted(count, "new class", "new classes");

  const face = (id) => make("span", {}, picture(classes.get(id).example), make("bdi", {}, titleOf(classes.get(id))));
  $("#merges").replaceChildren(
    view.merges.length ? make("h4", {}, "These look alike") : "",
    ...view.merges.map(([number, into]) =>
      make("p", {}, face(number), face(into), make("button", { className: "link", onclick: () => act("merge", { number, into }) }, "Merge")),
    ),
  );

  const likelier = new Map(view.suspects);
  const doubt = (row) => `${titleOf(classes.get(photos[row].id))}, or ${titleOf(classes.get(likelier.get(row)))}?`;
  $("#suspects").hidden = !likelier.size;
  refill($("#suspects .card"), tiles([...likelier.keys()], doubt));

  const { moves } = view;
  $("#moves").hidden = !moves || $("#moves").dismissed;
  if (!moves) return;
  const left = new Map(moves.rows);
  const part = moves.count > left.size ? `; here are ${left.size}` : "";
  $("#moves h2 span").textContent = `Learning moved ${counted(moves.count, "photo")}${part}`;
  $("#moves .card").hidden = !moves.count;
  const arrivals = [...Map.groupBy(left.keys(), (row) => photos[row].id)];
  refill(
    $("#moves .card"),
    arrivals.map(([id, rows]) =>
      make("div", {}, make("h4", {}, `Now in ${titleOf(classes.get(id))}`), ...tiles(rows, (row) => `from ${left.get(row)}`)),
    ),
  );
}

// ---- Selection

const selected = new Set();
let lastChosen = null;

function mark(tile) {
  tile.classList.toggle("selected", selected.has(tile.row));
  $(".tick", tile).ariaChecked = selected.has(tile.row);
  return tile;
}

function select(rows, chosen) {
  for (const row of rows) selected[chosen ? "add" : "delete"](row);
  $$(".tile").forEach(mark);
  document.body.classList.toggle("selecting", selected.size > 0);
  $("#selection").hidden = !selected.size;
  $("#selection b").textContent = `${number(selected.size)} selected`;
}

function choose(tile, toHere) {
  const all = $$("main .tile").filter((other) => other.offsetParent);
  const [from, to] = [all.findIndex((other) => other.row === lastChosen), all.indexOf(tile)];
  const isRange = toHere && from >= 0 && selected.size > 0;
  const range = isRange ? all.slice(Math.min(from, to), Math.max(from, to) + 1) : [tile];
  select(range.map((other) => other.row), isRange || !selected.has(tile.row));
  lastChosen = tile.row;
  $(".open", tile).focus({ preventScroll: true });
}

function onTileClick(event) {
  const tile = event.target.closest("main .tile");
  const isByKey = event.detail === 0; // Enter opens, even while photos are selected
  const selects = event.target.matches(".tick") || (!isByKey && (selected.size || event.shiftKey || event.ctrlKey || event.metaKey));
  if (!tile || !selects) return;
  event.stopPropagation();
  choose(tile, event.shiftKey);
}

// Move, confirm or discard: the open photo, or else the selection, or else the photo that has the focus.
async function answerFor(key) {
  const focused = document.activeElement.closest("main .tile");
  const rows = viewer.open ? [viewer.row] : selected.size ? [...selected] : focused ? [focused.row] : [];
  if (!rows.length) return;
  const [except, another] = new Set(rows.map((row) => photos[row]?.id));
  const choices = { fresh: true, except: another === undefined ? except : undefined };
  const to = key === "m" ? await pickClass(`Move ${counted(rows.length, "photo")} to`, rows, choices) : JUNK;
  if (to === null || !(await (key === "c" ? act("confirm", { rows }) : act("move", { rows, to })))) return;
  toast(`Saved: ${view.undo}.`);
  if (!viewer.open) return select(rows, false);
  const next = viewer.rows[viewer.rows.indexOf(rows[0]) + 1];
  if (next === undefined) viewer.close();
  else showPhoto(next, viewer.rows);
}

async function undo() {
  let undone;
  const isDone = await act("undo", () => ((undone = view.undo), { version: view.version }));
  if (isDone && undone) toast(`Undid ${undone}.`);
}

async function learn() {
  if ($("#learn").disabled) return;
  Object.assign($("#learn"), { disabled: true, textContent: "Learning…" });
  $("#moves").dismissed = false;
  if (await act("learn")) $("#moves").scrollIntoView({ block: "start" });
  Object.assign($("#learn"), { disabled: false, textContent: "Learn" });
}

function onKey(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target.matches("input:not([type=range])") || picker.open || event.altKey) return;
  const command = event.ctrlKey || event.metaKey ? key === "z" && "u" : { Delete: "x" }[key] || key;
  if (!command || event.repeat) return;
  const tile = event.target.closest("main .tile");
  const action = question.open
    ? answerKeys()[command]
    : {
        m: () => answerFor("m"),
        c: () => answerFor("c"),
        x: () => answerFor("x"),
        u: undo,
        ...(!viewer.open && { l: learn, q: startQuestions, Escape: () => select([...selected], false) }),
        ...(tile && { " ": () => choose(tile, event.shiftKey) }),
      }[command];
  if (!action) return;
  event.preventDefault();
  action();
}

function start() {
  show(view);
  addEventListener("click", onTileClick, true);
  addEventListener("keydown", onKey);
  addEventListener("keyup", (event) => event.key === " " && event.target.matches("main .open") && event.preventDefault());
  for (const button of $$("[data-act]")) {
    button.onclick = () => (button.dataset.act === "Escape" ? select([...selected], false) : answerFor(button.dataset.act));
  }
  for (const button of $$("[data-key]")) button.onclick = () => answerKeys()[button.dataset.key]();
  viewer.addEventListener("photo", showNeighbours);
  $("#undo").onclick = undo;
  $("#learn").onclick = learn;
  $("#ask").onclick = startQuestions;
  $("#moves h2 button").onclick = () => Object.assign($("#moves"), { hidden: true, dismissed: true });
  $("#count input").oninput = ({ target }) => ($("#count output").textContent = counted(target.valueAsNumber, "new class", "new classes"));
  $("#count input").onchange = ({ target }) => act("recount", { count: target.valueAsNumber });
  // A name that is still being typed is saved when the page is left.
  addEventListener("pagehide", () => {
    const item = newClasses().find(({ id }) => cards.get(id)?.contains(document.activeElement));
    const { isTyping, value: name } = document.activeElement;
    if (!item || !isTyping) return;
    navigator.sendBeacon(address("actions/rename"), new Blob([JSON.stringify({ number: item.id, name })], { type: "application/json" }));
  });
  addEventListener("visibilitychange", refresh);
  setInterval(refresh, 1500); // for another tab's changes
}
