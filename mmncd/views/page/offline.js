// The report as a file: its photos are within it, and the browser keeps the names.

const surestFirst = Object.values(view.photos).filter((photo) => !photo.known);
surestFirst.sort((a, b) => b.confidence - a.confidence);
const byClass = Map.groupBy(surestFirst, (photo) => photo.id);
// One entry for each class, so that two tabs never overwrite each other's names. A name that the project has been
// given since makes another key, and so wins.
const given = new Map(view.classes.map((item) => [item.id, item.name]));
const storageKey = (item) => `mmncd-${view.summary.run}-${item.label}${given.get(item.id) && `-${given.get(item.id)}`}`;

const source = {
  namesAtOnce: true,
  thumbnail: (row) => `data:image/webp;base64,${photos[row].webp}`,
  frame: (row) => `data:image/webp;base64,${view.frames[photos[row].frame] ?? photos[row].webp}`,
  available: (item) => byClass.get(item.id)?.length ?? 0,
  members: async (id) => (byClass.get(id) ?? []).map((photo) => photo.row),
  decorate: (tile) => tile,
  toolsFor: () => [],
  rename(id, name) {
    classes.get(id).name = plain(name);
    // Browsers may deny storage to a local file. The page then works without it.
    try {
      localStorage.setItem(storageKey(classes.get(id)), plain(name));
    } catch {}
    render();
  },
};

function recall() {
  try {
    for (const item of newClasses()) item.name = localStorage.getItem(storageKey(item)) ?? item.name;
  } catch {}
  render();
}

// The same form as write_table in files/tables.py.
function saveNames() {
  const guard = (text) => (/^'*[-=+@\s]/.test(text) ? `'${text}` : text);
  const cell = (text) => `"${guard(text).replaceAll('"', '""')}"`;
  const rows = newClasses().map((item) => `${cell(item.label)},${cell(item.name && titleOf(item.group[0]))},${view.summary.run}\r\n`);
  const text = `label,name,run\r\n${rows.join("")}`;
  const file = new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "names.csv" }).click();
}

function start() {
  recall();
  drawMap(view.places);
  addEventListener("storage", recall);
  Object.assign($("#save"), { onclick: saveNames, disabled: !newClasses().length });
}
