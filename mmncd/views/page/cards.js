// A card for each class.

const [TYPICAL, DOUBTFUL] = [10, 4]; // report.py puts these photos into the report
const NUMBERED_BARS = 6; // more batches than this leave no room for their counts

const section = (id, title, note, ...children) =>
  h(`section#${id}`, h("h2", title, note && h("small", note)), children);

// `rowsOf` has the rows that each card shows. A class with none gets no card.
function cardSection(id, title, items, rowsOf, { note, empty } = {}) {
  const filled = items.filter((item) => rowsOf.get(item.id)?.length);
  const cards = filled.slice(0, state.shown[id] ?? PAGE).map((item) => card(item, rowsOf.get(item.id), filled, id));
  return (
    (cards.length > 0 || empty) &&
    section(id, title, note, cards.length ? cards : h("p.empty", empty), showMore(id, filled.length))
  );
}

function card(item, rows, siblings, kind) {
  const [list, viewable, isPile] = [`${kind} ${item.id}`, atHand(rows), kind !== "examples"];
  const isOpen = state.shown[list] > 0;
  const nearest = item.isNew && classes().get(item.nearest);
  const all = `Show ${viewable.length === rows.length ? "all" : "a sample of"} ${numeral(viewable.length)}`;
  return h(
    "article.card",
    {
      key: item.id,
      tabindex: -1,
      "data-id": item.id,
      "data-label": item.label,
      style: colourOf(item),
      ...lighting(item),
    },
    h(
      "header",
      h("h3", h("i.dot"), h("bdi", mode.canName(item) ? item.label : titleOf(item))),
      mode.canName(item) && nameField(item, siblings, kind),
      isPile && chart(item),
      h(
        "span.size",
        isPile && rows.length < item.size ? `${numeral(rows.length)} of ${photos(item.size)}` : photos(rows.length),
      ),
    ),
    draftNote(item),
    isOpen ? h("div.all", grid(list, viewable)) : featured(viewable),
    h(
      "footer",
      h(
        "span.nearest",
        nearest && [picture(examplesOf(nearest)[0]), h("span", "Nearest known class ", h("bdi", titleOf(nearest)))],
      ),
      mode.cardTools?.(item, rows),
      viewable.length > 3 &&
        link(isOpen ? "Show fewer" : all, () => show(list, isOpen ? 0 : PAGE), { "aria-expanded": `${isOpen}` }),
    ),
  );
}

const extremes = perList((rows) => {
  const guesses = rows.filter(isGuess);
  const doubtful = guesses
    .splice(guesses.length - Math.min(DOUBTFUL, Math.floor(rows.length / 3), guesses.length))
    .reverse();
  const typical = [...guesses.slice(0, TYPICAL), ...rows.filter((row) => !isGuess(row))].slice(0, TYPICAL);
  return { typical, doubtful };
});

function featured(rows) {
  const { typical, doubtful } = extremes(rows);
  return h(
    "div.featured",
    h("div.typical", doubtful.length > 0 && h("h4", "Most typical"), tiles(typical)),
    doubtful.length > 0 && h("div.doubtful", h("h4", "Most doubtful"), tiles(doubtful)),
  );
}

const countsByBatch = derived(
  () => [pile(), batchOf()],
  (all, batches) => {
    const count = (rows) =>
      rows.reduce((counts, row) => (counts[batches[row] - 1]++, counts), Array(lastBatch()).fill(0));
    return new Map([...all].map(([id, rows]) => [id, count(rows)]));
  },
);

function chart(item) {
  const counts = countsByBatch().get(item.id);
  if (lastBatch() < 2 || !counts) return null;
  const [most, chosen] = [Math.max(...counts), Number(tab().batch?.() ?? state.filter.batch)];
  const bar = (count, index) =>
    h(
      "span",
      { title: `${photos(count)} in ${batchName(index + 1)}`, "data-faded": chosen > 0 && chosen !== index + 1 },
      h("i", { style: `height: ${Math.ceil((20 * count) / most)}px` }),
      counts.length <= NUMBERED_BARS && numeral(count),
    );
  return h("span.chart", { role: "img", "aria-label": `By batch: ${counts.join(", ")}` }, counts.map(bar));
}

// ---- Names

function setDraft(id, name) {
  const { [id]: _, ...others } = state.drafts;
  update({ drafts: name === undefined || name === classes().get(id)?.name ? others : { ...others, [id]: name } });
  mode.keepDraft?.(id);
}

function nameField(item, siblings, kind) {
  const onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") setDraft(item.id);
    if (key !== "Enter" || isComposing) return;
    mode.saveName?.(item.id);
    const next = siblings[siblings.indexOf(item) + 1];
    if (next) reveal(kind, next.id, "input");
  };
  return h("input", {
    "aria-label": `Name for ${item.label}`,
    placeholder: item.isNew ? "Name this class" : "Rename",
    dir: "auto",
    list: "names",
    autocomplete: "off",
    maxlength: 1000,
    value: state.drafts[item.id] ?? item.name,
    oninput: ({ target }) => setDraft(item.id, target.value),
    onblur: () => mode.saveName?.(item.id),
    onkeydown,
  });
}

function draftNote(item) {
  if (!(item.id in state.drafts)) return null;
  const nameOf = (other) => sameName(state.drafts[other.id] ?? titleOf(other));
  const twin =
    nameOf(item) &&
    state.view.classes.find((other) => other !== item && other.id !== JUNK && nameOf(other) === nameOf(item));
  return h("p.draft", mode.draftWords, twin && [" This name merges it with ", h("bdi", twin.label), "."]);
}

const nameList = fromView((view) =>
  h(
    "datalist#names",
    view.classes
      .filter((item) => item.id !== JUNK && (item.name || !item.isNew))
      .map((item) => h("option", titleOf(item))),
  ),
);

// ---- Going to a card

async function reveal(kind, id, part) {
  const find = () => $(`#${kind} [data-id="${id}"]`);
  while (!find() && $(`#${kind} > .further`)) await show(kind, (state.shown[kind] ?? PAGE) + PAGE);
  find()?.scrollIntoView({ block: "start" });
  (part ? $(part, find()) : find())?.focus({ preventScroll: true });
}

async function goToClass(item, amongKnown = !item.size) {
  await openTab(amongKnown ? "known" : "classes");
  if (!amongKnown && !members().get(item.id).length) await update({ filter: NO_FILTER });
  await reveal(amongKnown ? "examples" : item.isNew ? "new" : item.id === JUNK ? "junk" : "old", item.id);
}
