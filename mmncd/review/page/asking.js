// One photo at a time, beside its likeliest classes: the questions that teach most, or the check of random guesses.
// For questions, `state.asking` has the `rows` that the server has chosen so far and those that were `skipped`.

const OFFERS = 5;

const askCheck = () => update({ notice: null, asking: { isCheck: true } });
const askQuestions = () => (update({ notice: null, asking: { rows: [], skipped: [] } }), moreQuestions());

// Undo makes a row a guess again, and so brings its question back.
const openQuestions = ({ rows, skipped }) => rows.filter((row) => isGuess(row) && !skipped.includes(row));
const askedRow = () => (state.asking.isCheck ? state.view.checks.row : openQuestions(state.asking)[0]) ?? null;

// They are fetched ahead, so that the next one is there at once.
async function moreQuestions() {
  const { rows } = state.asking ?? {};
  if (!rows || openQuestions(state.asking).length > 2) return;
  const more = await ask(address("lookups/questions"), { skipped: rows }).catch(complain);
  if (more && state.asking?.rows === rows)
    update({ asking: { ...state.asking, rows: [...rows, ...more], isLast: !more.length } });
}

// In a check, the guess comes first.
function offered(row) {
  const first = state.asking.isCheck ? [classOf(row)] : [];
  return [...new Set([...first, ...(likeliest([row]) ?? [])])].slice(0, OFFERS);
}

// `to` is null for a photo that the person cannot tell. A key that comes before the next photo answers nothing.
async function reply(row, to) {
  if (state.pending.length || !state.asking) return;
  if (state.asking.isCheck) await act("check", { row, verdict: to }, { isQuiet: true });
  else if (to === null) update({ asking: { ...state.asking, skipped: [...state.asking.skipped, row] } });
  else await act("move", { rows: [row], to }, { isQuiet: true });
  moreQuestions();
}

function askingKeys() {
  const row = askedRow();
  const onPhoto = row !== null && {
    ...Object.fromEntries(offered(row).map((item, index) => [index + 1, () => reply(row, item.id)])),
    m: () => pickClass("This one is of", [row], (to) => reply(row, to)),
    n: () => reply(row, ""),
    x: () => reply(row, JUNK),
    s: () => reply(row, null),
  };
  return {
    ...onPhoto,
    u: () => undo(),
    ...(!state.asking.isCheck && { l: () => (update({ asking: null }), learn()) }),
  };
}

function asking() {
  const [row, keys, { isCheck, isLast, rows }] = [askedRow(), askingKeys(), state.asking];
  const progress = isCheck
    ? checkProgress()
    : `${counted(rows.filter((each) => !isGuess(each)).length, "answer")} so far`;
  const title =
    row === null
      ? isCheck || isLast
        ? "Nothing is left to ask."
        : "Choosing…"
      : isCheck
        ? "Is this guess right?"
        : "Which class is this?";
  const offer = (item, index) => {
    const words = isCheck ? `${index ? "No," : "Yes,"} ${titleOf(item)}` : titleOf(item);
    return option(item, keys[index + 1], { key: `${index + 1}`, without: row, words });
  };
  const words = {
    m: "Another…",
    n: "New class",
    x: "Junk",
    s: isCheck ? "Cannot tell" : "Skip",
    u: "Undo",
    l: "Learn",
  };
  const commands = Object.keys(words)
    .filter((key) => keys[key])
    .map((key) => button([h("kbd", key.toUpperCase()), words[key]], keys[key], { key }));
  return dialog(
    "asking",
    isCheck ? "Check" : "Question",
    h("div", h("b", title), " ", h("span.soft", { role: "status" }, progress), row !== null && pathOf(row)),
    row === null ? h("div.views") : large(row),
    h("div.side", h("div.options", row !== null && offered(row).map(offer)), h("div.actions", commands)),
  );
}
