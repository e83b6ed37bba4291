// The tab that lists what was done.

const historyTab = { id: "history", title: "History", content: whatWasDone };
const asTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }).format;

function whatWasDone() {
  const steps = lookUp("history") ?? [];
  const line = ({ id, time, words, isUndone }) =>
    h(
      "tr",
      { key: id, "data-undone": isUndone },
      h("td.soft", `${id}`),
      h("td", h("bdi", words), h("span.path", asTime(new Date(time)))),
      h("td", isUndone ? "undone" : id === state.view.undo?.step && link("Undo", () => undo())),
    );
  return [
    heading(
      "History",
      "All that was done here, by commands and in assignments.csv. Undo takes back the last step that stands, even after a restart.",
    ),
    h(
      "section#steps",
      h("table", steps.slice(0, state.shown.steps ?? PAGE).map(line)),
      showMore("steps", steps.length),
    ),
    steps.at(-1)?.id > 1 && h("p.soft.aside", "mmncd history lists the earlier steps too."),
  ];
}
