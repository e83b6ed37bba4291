// What a person does to photos and classes, by pointer or by key.

const KEY_HELP = [
  ["Arrows", "go"],
  ["Enter", "opens"],
  ["Space", "selects"],
  ["M", "moves"],
  ["C", "confirms"],
  ["X", "discards"],
  ["F", "finds more"],
  ["U", "undoes"],
];

// ---- Selection

const rowOf = (element) => Number(element.dataset.row);
const clearSelection = () => update({ selected: new Set() });

function select(rows, isChosen) {
  const selected = new Set(state.selected);
  for (const row of rows) selected[isChosen ? "add" : "delete"](row);
  update({ selected });
}

function choose(open, toHere) {
  const all = $$("main .open").filter((other) => other.offsetParent);
  const [from, to] = [all.findIndex((other) => rowOf(other) === state.anchor), all.indexOf(open)];
  const isRange = toHere && from >= 0 && state.selected.size > 0;
  select(
    (isRange ? all.slice(Math.min(from, to), Math.max(from, to) + 1) : [open]).map(rowOf),
    isRange || !state.selected.has(rowOf(open)),
  );
  update({ anchor: rowOf(open) });
  open.focus({ preventScroll: true });
}

function tick(row) {
  const onclick = ({ target, shiftKey }) => choose(target.previousSibling, shiftKey);
  return h("button.tick", {
    role: "checkbox",
    "aria-label": "Select",
    "aria-checked": `${state.selected.has(row)}`,
    tabindex: -1,
    onclick,
  });
}

// While photos are selected, a click selects another. Enter, whose `detail` is 0, still opens it.
function takesClick(row, { currentTarget, detail, shiftKey, ctrlKey, metaKey }) {
  const selects = !state.viewer && detail > 0 && (state.selected.size > 0 || shiftKey || ctrlKey || metaKey);
  if (selects) choose(currentTarget, shiftKey);
  return selects;
}

// ---- Photos: the open one, or else the selection, or else the one that has the focus

function withRows(action) {
  const focused = document.activeElement.matches("main .open") ? [rowOf(document.activeElement)] : [];
  const rows = state.viewer ? [viewedRow()] : state.selected.size ? [...state.selected] : focused;
  if (rows.length) action(rows);
}

async function answer(name, body) {
  const { viewer: before } = state;
  if (!(await act(name, body))) return;
  if (!before) select(body.rows, false);
  else if (state.viewer === before) before.index + 1 in before.rows ? step(1) : update({ viewer: null });
}

const move = () =>
  withRows((rows) =>
    pickClass(`Move ${photos(rows.length)} to`, rows, (to) => answer("move", { rows, to }), {
      except: sharedClass(rows),
    }),
  );
const confirmShown = () =>
  withRows((rows) => answer("confirm", { rows, shown: rows.map((row) => state.view.ids[row]) }));
const discard = () => withRows((rows) => answer("move", { rows, to: JUNK }));
const findMore = () =>
  withRows((rows) =>
    openTab("similar", { similar: { rows }, selected: new Set(), shown: { ...state.shown, similar: PAGE } }),
  );
const sharedClass = (rows) => (rows.every((row) => classOf(row) === classOf(rows[0])) ? classOf(rows[0]) : undefined);

const answerButtons = () => [
  primary("Move to…", move),
  button("Confirm", confirmShown),
  button("Junk", discard),
  button("More like this", findMore),
];

// ---- Classes

async function saveName(number) {
  const name = state.drafts[number];
  if (name !== undefined && (await act("rename", { number, name })) && state.drafts[number] === name) setDraft(number);
}

function merge(item) {
  pickClass(`Merge ${titleOf(item)} into`, examplesOf(item), (into) => act("merge", { number: item.id, into }), {
    except: item,
    onlyClasses: true,
  });
}

const split = (item) =>
  act("split", { number: item.id }, { buttons: [link("Show", () => goToClass(newClasses().at(-1)))] });

async function recount(count) {
  await act("recount", { count });
  if (state.count === count) update({ count: null });
}

// ---- The whole project

async function undo(last = state.view.undo) {
  if (last && (await act("undo", { step: last.step }, { isQuiet: true }))) tell(`Undid ${last.words}.`);
}

async function learn() {
  await queue; // so that what a person has just moved is not put down to learning
  const [before, items] = [state.view, classes()];
  if (!(await act("learn")) || before.edition !== state.view.edition) return;
  const learnt = [...before.ids.entries()]
    .filter(([row, id]) => id !== state.view.ids[row])
    .map(([row, id]) => [row, id, titleOf(items.get(id))]);
  if (learnt.length) openTab("learnt", { learnt });
  else tell("Learning moved nothing.");
}

function onKey(event) {
  const { target, ctrlKey, metaKey, altKey, shiftKey, repeat } = event;
  if (target.matches("input:not([type=range], [type=checkbox]), select") || altKey || state.picker) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const onPhotos = { m: move, c: confirmShown, x: discard, Delete: discard, f: findMore };
  const onTile = target.matches("main .open") && {
    " ": () => choose(target, shiftKey),
    t: () => $(".take", target.parentNode)?.click(),
  };
  const keys = state.asking
    ? askingKeys()
    : { ...onPhotos, ...(!state.viewer && { l: learn, q: askQuestions, Escape: clearSelection, ...onTile }) };
  const action = (ctrlKey || metaKey ? key === "z" && !shiftKey : key === "u")
    ? undo
    : !ctrlKey && !metaKey && keys[key];
  if (!action) return;
  event.preventDefault();
  if (!repeat) action();
}
