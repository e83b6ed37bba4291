// The report as a file, with its photos within it. It shows the project as it is: a typed name is only ever a draft.

const asImage = (webp) => webp && `data:image/webp;base64,${webp}`;

Object.assign(mode, {
  advice: "Check each class by eye, then name it.",
  draftWords: "A draft: the project gets it from Save names.",
  tabs: () => [classesTab],
  has: (row) => row in state.view.photos,
  details: (row) => state.view.photos[row],
  thumbnail: (row) => asImage(state.view.photos[row].webp),
  frame: (row) => asImage(state.view.frames[state.view.photos[row].frame]),
  places: () => state.view.places,
  canName: (item) => item.isNew,
  keepDraft,
  buttons: () =>
    h("button.primary#save", { disabled: !Object.keys(state.drafts).length, onclick: saveNames }, "Save names"),
  aside: () =>
    h(
      "div.panel",
      h("p", "After ", h("b", "Save names"), ", give them to the project:"),
      h("code", "mmncd refit DIR --names names.csv"),
      h("p", "To move photos, split classes and let the model learn:"),
      h("code", "mmncd review DIR"),
    ),
});

// One entry for each class, so that two tabs never overwrite each other's. Browsers may deny storage to a local file.
const draftKey = ({ label }) => `mmncd draft ${state.view.summary.run} ${label}`;

function keepDraft(id) {
  const item = classes().get(id);
  try {
    if (id in state.drafts)
      localStorage.setItem(draftKey(item), JSON.stringify({ was: item.name, name: state.drafts[id] }));
    else localStorage.removeItem(draftKey(item));
  } catch {}
}

// A draft ends once the project has given its class a name.
function recallDrafts() {
  const drafts = {};
  try {
    for (const item of newClasses()) {
      const draft = JSON.parse(localStorage.getItem(draftKey(item)));
      if (draft?.was === item.name) drafts[item.id] = draft.name;
    }
  } catch {}
  update({ drafts });
}

// The same form as write_table in files/tables.py. With `run` and `was`, a file from an old report is noticed.
function saveNames() {
  const cell = (text) => `"${(/^'*[-=+@\s]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const row = (item) =>
    [item.label, plain(state.drafts[item.id] ?? ""), state.view.summary.run, titleOf(item)].map(cell).join();
  const rows = newClasses()
    .filter((item) => item.id in state.drafts || !item.name)
    .map(row);
  const text = ["label,name,run,was", ...rows, ""].join("\r\n");
  const file = new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "names.csv" }).click();
}

function start() {
  recallDrafts();
  addEventListener("storage", recallDrafts);
}
