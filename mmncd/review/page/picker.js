// Choosing a class.

const MAX_OPTIONS = 50;

// `then` gets a class's id, JUNK, or the name for a fresh class. The classes most like `rows` come first.
const pickClass = (title, rows, then, { except, onlyClasses } = {}) =>
  update({ notice: null, picker: { title, rows, then, except, onlyClasses, text: "" } });
const likeliest = (rows) =>
  lookUp("likeliest", { rows })
    ?.map((id) => classes().get(id))
    .filter(Boolean);

// `without` is a row that may not stand as an example.
function option(item, onclick, { key, without, words = titleOf(item) } = {}) {
  const examples = examplesOf(item)
    .slice(0, 5)
    .filter((row) => row !== without);
  return h(
    "button.option",
    { key: item.id, onclick },
    h("span", key && h("kbd", key), h("bdi", words)),
    examples.slice(0, 4).map(picture),
  );
}

// Enter takes the first. So once anything is typed, the first is just that: a class, junk, or a fresh class.
function options() {
  const { rows, then, except, onlyClasses, text } = state.picker;
  const [typed, ordered] = [sameName(text), likeliest(rows)];
  if (!typed && !ordered) return [];
  const pick = (to) => () => (update({ picker: null }), then(to));
  const allowed = state.view.classes.filter((item) => !onlyClasses || (item.id !== except?.id && item.id !== JUNK));
  const exact =
    typed &&
    (allowed.find((item) => sameName(titleOf(item)) === typed) ??
      allowed.find((item) => sameName(item.label) === typed));
  const others = (ordered ?? []).filter(
    (item) => item !== exact && item.id !== except?.id && sameName(titleOf(item)).includes(typed),
  );
  const listed = [exact, ...others]
    .filter(Boolean)
    .slice(0, MAX_OPTIONS)
    .map((item) => option(item, pick(item.id)));
  const fresh = h(
    "button.option.fresh",
    { onclick: pick(text) },
    typed ? `+ A new class “${plain(text)}”` : "+ A new class",
  );
  return exact || onlyClasses ? listed : listed.toSpliced(typed ? 0 : 1, 0, fresh);
}

function picker() {
  const { title, onlyClasses, text } = state.picker;
  const onkeydown = (event) => {
    const all = $$("#picker :is(input, .option)");
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) all[all.indexOf(event.target) + by]?.focus();
    else if (event.key === "Enter" && event.target === all[0] && !event.isComposing) all[1]?.click();
    else return;
    event.preventDefault();
  };
  const field = h("input", {
    "aria-label": "Class name",
    placeholder: onlyClasses ? "Find a class" : "Find a class, or name a new one",
    dir: "auto",
    autocomplete: "off",
    autofocus: true,
    maxlength: 1000,
    value: text,
    oninput: ({ target }) => update({ picker: { ...state.picker, text: target.value } }),
    onkeydown,
  });
  return dialog("picker", "Choose a class", h("div", h("b", title)), field, h("div.options", { onkeydown }, options()));
}
