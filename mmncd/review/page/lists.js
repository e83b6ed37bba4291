// The tabs that list photos across classes.

const leastSureFirst = (rows) => surestFirst(rows).reverse();
const classAndStanding = (row) => [titleOf(classOf(row)), standing(row)];

// A list of work holds guesses, unless the filter asks for another source. So it gets shorter as a person answers.
const toDo = (changes) => passing({ ...state.filter, source: state.filter.source || `${GUESS}`, ...changes });

function listSection(id, title, note, rows, options = {}) {
  const content = rows?.length
    ? h(
        "div.card.all",
        grid(id, rows, { caption: classAndStanding, ...options }),
        h("footer", h("span.size", photos(rows.length)), !options.extra && selectAll(rows)),
      )
    : h("p.empty", rows ? "There is nothing left here." : "Looking…");
  return section(id, title, note, content);
}

// `moves` has rows with the id and the title of the class that each left. One that is back there is left out.
function movesSection(id, title, moves, passes) {
  const left = new Map(
    moves
      .filter(([row, from]) => state.view.ids[row] !== from && passes(row))
      .map(([row, , from]) => [row, from || "Junk"]),
  );
  const caption = (row) => [titleOf(classOf(row)), `was ${left.get(row)}`];
  return listSection(id, title, "least sure first", leastSureFirst([...left.keys()]), { caption });
}

// ---- What the last batch has brought

const batchTab = {
  id: "batch",
  title: "What is new",
  hasMap: true,
  batch: lastBatch,
  content: whatIsNew,
  aside: byBatch,
};

function whatIsNew() {
  const [news, { name, size }] = [lookUp("news"), state.view.batches.at(-1)];
  const top = [
    heading(
      ["What is new in ", h("bdi", name)],
      `Batch ${lastBatch()} brought ${photos(size)}. Name its new classes, then correct the rest.`,
    ),
    filters({ batch: false }),
  ];
  if (!news) return top;
  const fresh = newClasses().filter((item) => news.classes.includes(item.id));
  const joined = [...members()]
    .flatMap(([id, rows]) => (news.classes.includes(id) ? [] : rows))
    .filter(toDo({ batch: "" }));
  return [
    top,
    cardSection("fresh", "Its new classes", fresh, members(), {
      empty: fresh.length ? "None passes the filters." : "It brought no new class.",
    }),
    listSection("joined", "Joined earlier classes", "least sure first", leastSureFirst(joined), { first: 24 }),
    movesSection("moved", `Earlier ${state.view.unit[1]} that moved`, news.moved, toDo({ batch: "" })),
  ];
}

function byBatch() {
  const latest = (item) => countsByBatch().get(item.id).at(-1);
  const items = state.view.classes.filter((item) => item.size).toSorted((a, b) => latest(b) - latest(a));
  const line = (item) =>
    h(
      "p",
      { key: item.id, style: colourOf(item), ...lighting(item) },
      link(h("bdi", titleOf(item)), () => goToClass(item)),
      chart(item),
    );
  return section(
    "trend",
    "Count by batch",
    "the oldest on the left",
    h("div.panel", items.slice(0, state.shown.trend ?? PAGE).map(line), showMore("trend", items.length)),
  );
}

// ---- More like this

const similarTab = { id: "similar", title: "More like this", content: moreLikeThis };

// Unless the person has chosen: the class that they have given the examples, or else a fresh one.
function similarTarget() {
  const { rows, to } = state.similar;
  const given = rows.filter((row) => !isGuess(row));
  return (typeof to === "string" || classes().has(to) ? to : given.length ? sharedClass(given)?.id : "") ?? "";
}

function moreLikeThis() {
  const [{ rows: examples }, to] = [state.similar, similarTarget()];
  const rows = lookUp("similar", { rows: examples })?.filter(passing(state.filter));
  const target = typeof to === "string" ? plain(to) || "a new class" : titleOf(classes().get(to));
  const change = () =>
    pickClass("Take them into", examples, (chosen) => update({ similar: { rows: examples, to: chosen } }));
  // Only guesses are taken: a sweeping gesture must not change an answer.
  const take = async (count) => {
    const taken = [...examples, ...rows.slice(0, count)].filter(isGuess);
    if ((await act("move", { rows: taken, to })) && state.similar)
      update({ similar: { rows: examples, to: state.view.ids[taken[0]] } });
  };
  const extra = (row, index) =>
    isGuess(row) &&
    h(
      "button.take",
      { tabindex: -1, title: `Take the first ${index + 1} into ${target} (T)`, onclick: () => take(index + 1) },
      `Take ${index + 1}`,
    );
  return [
    heading("More like this", [
      "Find the last one that belongs, and press its Take, or ",
      h("kbd", "T"),
      ". All the guesses up to it go along, and answers stay.",
    ]),
    h(
      "div.card.all.examples",
      tiles(examples, { count: 6, caption: classAndStanding }),
      h("p", "Take them into ", button([h("bdi", target), " …"], change, { id: "target" })),
    ),
    filters(),
    listSection("similar", "The most similar first", "from the whole project", rows, { extra }),
  ];
}

// ---- The others

const learntTab = {
  id: "learnt",
  title: "Learnt",
  content: () => [
    heading(
      `Learning moved ${photos(state.learnt.length)}`,
      "Correct those that are wrong, or take it all back with Undo.",
    ),
    filters(),
    movesSection("learnt", "Where they are now", state.learnt, toDo()),
  ],
};

const oddTab = {
  id: "odd",
  title: "Odd ones out",
  content: () => [
    heading(
      "Odd ones out",
      "These fit no class well. A class that is too small to be found may be among them: open one, and press More like this.",
    ),
    filters(),
    listSection("odd", "The oddest tenth of the pile", "the oddest first", lookUp("odd")?.filter(toDo())),
  ],
};

const knownTab = { id: "known", title: "Known", content: knownPhotos };

function knownPhotos() {
  const likelier = new Map(
    lookUp("suspects")?.filter(([row, id]) => state.view.sources[row] === KNOWN && classes().has(id)),
  );
  const caption = (row) => [titleOf(classOf(row)), `or ${titleOf(classes().get(likelier.get(row)))}?`];
  return [
    heading(
      `The known ${state.view.unit[1]}`,
      "A correction or a new name holds for this result, and never touches your folders.",
    ),
    likelier.size > 0 &&
      listSection("suspects", "For a second look", "each looks more like another class", [...likelier.keys()], {
        caption,
      }),
    cardSection("examples", "By class", state.view.classes, known()),
  ];
}
