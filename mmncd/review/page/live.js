// The served page: what it adds to the state, and to the parts that it shares with the report.

// These name photos by their rows, so they start afresh when photos are added.
const BY_ROW = {
  viewer: null,
  picker: null, // see picker.js
  asking: null, // see asking.js
  selected: new Set(),
  anchor: null, // from which Shift extends the selection
  similar: null, // { rows, to }: the examples for More like this, and the class that was chosen for them
  learnt: null, // what the last Learn moved: each row, with the id and the title of the class that it left
};

Object.assign(state, BY_ROW, {
  pending: [], // actions that the server has not answered
  problems: [],
  notice: null,
  count: null, // where the slider is, while that is not the number of new classes
  job: null,
  exporting: { out: state.view.out, confirmed: false, split: false },
});

Object.assign(mode, {
  advice: "Name the classes, move the photos that are wrong, then press Learn.",
  draftWords: "Not saved yet.",
  tabs: () =>
    [
      lastBatch() > 1 && batchTab,
      classesTab,
      state.similar && similarTab,
      state.learnt && learntTab,
      oddTab,
      known().size && knownTab,
      checkTab,
      historyTab,
      jobsTab,
    ].filter(Boolean),
  has: () => true,
  details: (row) => lookUp("photo", { row }),
  thumbnail: (row) => address(`thumbnails/${row}`),
  frame: (row) => address(`images/${row}`),
  places: () => lookUp("places"),
  canName: (item) => item.id !== JUNK,
  dialogs: () => [state.viewer && viewer(), state.asking && asking(), state.picker && picker()],
  saveName,
  tick,
  takesClick,
  cardTools,
  viewerTools,
  buttons,
  aside,
  dock,
});

const button = (text, onclick, props = {}) => h("button.plain", { onclick, ...props }, text);
const primary = (text, onclick, props = {}) => h("button.primary", { onclick, ...props }, text);
const drafted = () => state.view.classes.filter(({ id }) => id in state.drafts);
const isLearning = () => state.pending.includes("learn{}");

function buttons() {
  const { view, pending, problems, job } = state;
  const isUnsaved = problems[0] === STOPPED || drafted().length > 0;
  const words = pending.length
    ? "Saving…"
    : isUnsaved
      ? "Not saved"
      : job?.state === "running"
        ? jobWords(job)
        : "Saved";
  return [
    h("span#saved", { role: "status", "data-unsaved": isUnsaved }, words),
    button("Undo", () => undo(), {
      id: "undo",
      "aria-disabled": `${!view.undo}`,
      title: view.undo && `Undo ${view.undo.words} (U)`,
    }),
    button("Questions", askQuestions, { id: "ask", title: "Answer the most useful questions (Q)" }),
    primary(isLearning() ? "Learning…" : "Learn", learn, {
      id: "learn",
      "aria-disabled": `${isLearning()}`,
      title: "Fit again with all answers (L)",
    }),
  ];
}

function dock(isInDialog) {
  const { notice, selected } = state;
  return h(
    "div.dock",
    h(
      "div",
      { role: "status" },
      notice && h("p#notice", { "data-error": notice.isError }, h("span", notice.text), notice.buttons),
    ),
    selected.size > 0 &&
      !isInDialog &&
      h(
        "div#selection.actions",
        h("b", `${numeral(selected.size)} selected`),
        answerButtons(),
        button("✕", clearSelection, { "aria-label": "Clear the selection" }),
      ),
  );
}

const selectAll = (rows) => link("Select all", () => select(rows, true));

function cardTools(item, rows) {
  return [
    selectAll(rows),
    item.id !== JUNK && [link("Merge…", () => merge(item)), rows.some(isGuess) && link("Split", () => split(item))],
  ];
}

function viewerTools(row) {
  const near = tiles(mode.details(row)?.near ?? [], { caption: (other) => [titleOf(classOf(other))] });
  return h("div.side", h("div.actions", answerButtons()), h("div.neighbours", h("h4", "Nearest neighbours"), near));
}

function aside() {
  const [count, { merges }] = [newClasses().length, state.view];
  const slider = h("input", {
    type: "range",
    "aria-label": "Number of new classes",
    min: 1,
    max: Math.min(Math.max(8, 2 * count), 1000),
    value: state.count ?? count,
    oninput: ({ target }) => update({ count: target.valueAsNumber }),
    onchange: ({ target }) => recount(target.valueAsNumber),
  });
  const face = (id) => h("span", picture(examplesOf(classes().get(id))[0]), h("bdi", titleOf(classes().get(id))));
  const pair = ([number, into]) =>
    h(
      "p",
      { key: `${number} ${into}` },
      face(number),
      face(into),
      link("Merge", () => act("merge", { number, into })),
    );
  return [
    tab().aside?.(),
    count > 0 &&
      section(
        "grain",
        "Coarser or finer",
        "",
        h(
          "div.panel",
          h("label#count", slider, h("output", counted(state.count ?? count, "new class", "new classes"))),
          merges.length > 0 && h("div#merges", h("h4", "These look alike"), merges.map(pair)),
        ),
      ),
    h(
      "p.panel.keys",
      KEY_HELP.map(([key, what]) => h("span", h("kbd", key), ` ${what}`)),
    ),
  ];
}

function start() {
  // The page opens on the last batch until every photo of it has an answer.
  const hasNews = lastBatch() > 1 && state.view.sources.includes(GUESS, -state.view.batches.at(-1).size);
  state.tab ||= hasNews ? "batch" : "classes";
  update({ tab: tab().id });
  history.replaceState(null, "", `#${state.tab}`);
  poll();
  addEventListener("keydown", onKey);
  addEventListener(
    "keyup",
    (event) => event.key === " " && event.target.matches("main .open") && event.preventDefault(),
  );
  // A name that is still being typed is saved when the page is left.
  addEventListener("pagehide", () => {
    for (const { id } of drafted()) {
      const body = JSON.stringify({ number: id, name: state.drafts[id] });
      navigator.sendBeacon(address("actions/rename"), new Blob([body], { type: "application/json" }));
    }
  });
}
