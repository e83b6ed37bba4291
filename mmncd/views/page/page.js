// The whole page, drawn from the state, and its tab of classes.

const OVERVIEW = 14; // new classes that get a cover photo

// The tab that is open is the one that was asked for, or else the first. `mode.tabs` has those on offer.
const tab = () => mode.tabs().find(({ id }) => id === state.tab) ?? mode.tabs()[0];

function draw() {
  const [{ problems = [], view }, { id, content, hasMap }] = [state, tab()];
  const dialogs = (mode.dialogs?.() ?? [state.viewer && viewer()]).filter(Boolean);
  const dock = mode.dock?.(dialogs.length > 0);
  if (dock) dialogs.at(-1)?.children.push(dock); // only the top dialog can be reached
  const page = h(
    "div",
    h("nav", h("div.wide", h("strong", "mmncd"), tabBar(), mode.buttons())),
    h(
      "div.wide.columns",
      h(
        "main",
        { key: id, tabindex: -1 },
        problems.map((text) => h("p.warning", { role: "alert" }, text)),
        content(),
      ),
      hasMap && h("aside", mapPanel(), mode.aside()),
    ),
    h(
      "footer.wide",
      `Method ${view.summary.method} · backbone `,
      h("bdi", view.summary.backbone),
      " · assignments.csv lists the whole pile",
    ),
    nameList(),
    dialogs.length ? dialogs : dock,
  );
  keepingFocus(() => patch($("#page"), page.children));
  guardDialogs();
}

function tabBar() {
  const button = ({ id, title }) =>
    h("button", { key: id, "aria-current": id === tab().id && "page", onclick: () => openTab(id) }, title);
  return h("div.tabs", mode.tabs().length > 1 && mode.tabs().map(button));
}

const heading = (title, note) => h("header.top", h("h1", title), note && h("p", note));

function filters({ batch = true } = {}) {
  const { sources, batches } = state.view;
  const choice = (name, title, options) => {
    const onchange = ({ target }) => update({ filter: { ...state.filter, [name]: target.value } });
    const all = [["", `Any ${name}`], ...options].map(([value, text]) => h("option", { value }, text));
    return h(
      "select",
      { key: name, "aria-label": title, "data-set": state.filter[name] !== "", value: state.filter[name], onchange },
      all,
    );
  };
  const piles = [...batches.keys()].slice(1).reverse();
  const copies = sources.includes(KNOWN, batches[0].size) ? [[KNOWN, "Copies of known photos"]] : [];
  return h(
    "div.filters",
    batch &&
      piles.length > 1 &&
      choice(
        "batch",
        "Batch",
        piles.map((number) => [number, `Batch ${number}, ${batches[number].name}`]),
      ),
    choice("source", "Source", [[GUESS, "Guesses"], [ANSWER, "Your answers"], ...copies]),
    choice("confidence", "Confidence", [
      ["0-50", "Under 50% sure"],
      ["0-80", "Under 80% sure"],
      ["80-101", "80% sure or more"],
    ]),
    tab().hasMap && h("button.link.to-map", { onclick: () => $("#map").scrollIntoView() }, "Map"),
  );
}

// ---- The tab of classes

const classesTab = { id: "classes", title: "Classes", hasMap: true, content: allClasses };

function allClasses() {
  const { title, summary, classes: items } = state.view;
  const count = newClasses().length;
  const orElse = (text) => (Object.values(state.filter).some(Boolean) ? "None passes the filters." : text);
  const old = items.filter((item) => !item.isNew && item.id !== JUNK);
  return [
    heading(
      [
        count ? counted(count, "new class", "new classes") : "No new classes",
        " in ",
        h("bdi", title),
        lastBatch() > 1 && " and later",
      ],
      mode.advice,
    ),
    figures(),
    summary.warnings.map((text) => h("p.warning", text)),
    covers(),
    filters(),
    cardSection("new", "New classes", newClasses(), members(), {
      empty: orElse("The whole pile fits the known classes."),
    }),
    cardSection("old", "Known classes in the pile", old, members(), {
      empty: orElse(summary.all_new ? "The run was told that the pile holds none." : "None was found."),
    }),
    cardSection("junk", "Discarded", [classes().get(JUNK)], members(), { note: "left out of learning and of exports" }),
    skipped(),
  ];
}

function figures() {
  const { summary, unit } = state.view;
  const figure = (title, value, note) => h("div", h("dt", title), h("dd", h("b", value), note));
  const sum = (sizes) => numeral(Object.values(sizes).reduce((total, size) => total + size, 0));
  const Units = unit[1][0].toUpperCase() + unit[1].slice(1);
  return h(
    "dl",
    figure(
      "New classes named",
      `${newClasses().filter((item) => item.name).length} of ${summary.num_new}`,
      `likely ${[...new Set(summary.num_new_range)].join(" to ")}`,
    ),
    figure(`${Units} in new classes`, sum(summary.cluster_sizes), `of ${numeral(summary.num_images)}`),
    figure(
      "In known classes",
      sum(summary.known_sizes),
      `${numeral(summary.num_junk)} junk, ${numeral(summary.num_skipped)} skipped`,
    ),
    summary.self_check !== null && figure("Self-check", percent(summary.self_check), "on hidden known classes"),
  );
}

function covers() {
  const cover = (item) =>
    h(
      "button",
      { key: item.id, style: colourOf(item), onclick: () => goToClass(item), ...lighting(item) },
      picture(examplesOf(item)[0]),
      h("span", titleOf(item)),
    );
  return h("div#covers", newClasses().slice(0, OVERVIEW).map(cover));
}

function skipped() {
  const { skipped: files, summary } = state.view;
  const note =
    files.length < summary.num_skipped &&
    `the first ${files.length}; skipped.csv has all ${numeral(summary.num_skipped)}`;
  const rows = files.slice(0, state.shown.skipped ?? PAGE).map((cells) =>
    h(
      "tr",
      cells.map((text) => h("td", h("bdi", text))),
    ),
  );
  const table = h("table", h("tr", h("th", "File"), h("th", "Reason")), rows);
  return files.length > 0 && section("skipped", "Skipped files", note, table, showMore("skipped", files.length));
}
