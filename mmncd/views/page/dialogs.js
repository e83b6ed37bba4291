// The served page's dialogs: choosing a class, a photo's neighbours, and the question mode.

const picker = $("#picker");
const question = $("#question");
const OPTIONS = 5; // classes offered for a question

function option(item, onclick, key) {
  const examples = [...new Set([item.example, ...item.typical])].filter((row) => !question.open || row !== question.row);
  const title = make("span", {}, key && make("kbd", {}, key), make("bdi", {}, titleOf(item)));
  return make("button", { className: "option", onclick }, title, ...examples.slice(0, 4).map((row) => picture(row)));
}

// Resolves to a class's id, to the name for a `fresh` one, or to null. The classes most like `rows` come first.
async function pickClass(title, rows, { fresh = false, except } = {}) {
  const input = $("input", picker);
  let items = view.classes.filter((item) => item.id !== JUNK && item.id !== except);
  let choice = null;
  const pick = (value) => () => ((choice = value), picker.close());
  const list = () => {
    const typed = sameName(input.value);
    const isExact = (item) => sameName(titleOf(item)) === typed;
    const matches = items.filter((item) => sameName(titleOf(item)).includes(typed)).sort((a, b) => isExact(b) - isExact(a));
    const options = matches.slice(0, 50).map((item) => option(item, pick(item.id)));
    const text = typed ? `+ A new class “${plain(input.value)}”` : "+ A new class";
    if (fresh && !matches.some(isExact)) options.splice(1, 0, make("button", { className: "option fresh", onclick: pick(input.value) }, text));
    $(".options", picker).replaceChildren(...options);
  };
  $("b", picker).textContent = title;
  Object.assign(input, { value: "", oninput: list, placeholder: fresh ? "Find a class, or name a new one" : "Find a class" });
  picker.onkeydown = (event) => {
    const all = [input, ...$$(".option", picker)];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) all[all.indexOf(document.activeElement) + step]?.focus();
    else if (event.key === "Enter" && event.target === input && !event.isComposing) all[1]?.click();
    else return;
    event.preventDefault();
  };
  // It opens at once, or what is typed next would be taken for commands. The order follows.
  $(".options", picker).replaceChildren();
  picker.showModal();
  inTurn(async () => {
    const order = await ask("likeliest", { body: { rows } });
    items = order.classes.map((id) => classes.get(id)).filter((item) => item && item.id !== except);
    if (input.oninput === list) list();
  });
  await new Promise((resolve) => (picker.onclose = resolve));
  return choice;
}

function showNeighbours() {
  const { row } = viewer;
  inTurn(async () => {
    const { rows } = await ask(`neighbours/${row}`);
    if (viewer.row === row) $(".neighbours").replaceChildren(...tiles(rows, (other) => titleOf(classes.get(photos[other].id))));
    if (viewer.open && !viewer.contains(document.activeElement)) $(".close", viewer).focus();
  });
}

// ---- Questions

function startQuestions() {
  Object.assign(question, { skipped: [], answers: 0, row: null, offered: [] });
  question.showModal();
  nextQuestion();
}

function nextQuestion() {
  return inTurn(async () => {
    const { row, classes: likeliest } = await ask("question", { body: { rows: question.skipped } });
    if (row === null) return question.close(), toast("No photo is left to ask about.");
    Object.assign(question, { row, offered: likeliest.filter((id) => classes.has(id)).slice(0, OPTIONS) });
    showLarge(question, row);
    $(".soft", question).textContent = `${counted(question.answers, "answer")} so far`;
    $(".path", question).textContent = photos[row].path;
    $(".options", question).replaceChildren(...question.offered.map((id, index) => option(classes.get(id), () => reply(id), `${index + 1}`)));
    $(".close", question).focus();
  });
}

// A key that is pressed before the next photo shows answers nothing.
async function reply(to) {
  const { row } = question;
  if (row === null || to === null) return;
  question.row = null;
  if (await act("move", { rows: [row], to })) question.answers += 1;
  nextQuestion();
}

function answerKeys() {
  return {
    ...Object.fromEntries(question.offered.map((id, index) => [index + 1, () => reply(id)])),
    m: async () => question.row !== null && reply(await pickClass("This photo is of", [question.row], { fresh: true })),
    n: () => reply(""),
    x: () => reply(JUNK),
    s: () => question.row !== null && (question.skipped.push(question.row), nextQuestion()),
    u: () => question.answers > 0 && ((question.answers -= 1), undo().then(nextQuestion)),
    l: () => (question.close(), learn()),
  };
}
