// The tab that starts an export or the tuning, and shows how far it is.

const jobsTab = { id: "jobs", title: "Export and tune", content: jobs };

const run = (name, body = {}) => (queue = queue.then(() => ask(address(`jobs/${name}`), body).then(receive, complain)));

function jobWords({ title, state: now, progress }) {
  return `${title} ${{ running: progress ? `${progress[1]}%` : "is running", done: "is done.", failed: "has failed.", stopped: "was stopped." }[now]}`;
}

function jobs() {
  const { exporting, job } = state;
  const busy = { "aria-disabled": `${job?.state === "running"}` };
  const set = (changes) => update({ exporting: { ...state.exporting, ...changes } });
  const box = (name, text) =>
    h(
      "label",
      h("input", {
        type: "checkbox",
        checked: exporting[name],
        onchange: ({ target }) => set({ [name]: target.checked }),
      }),
      text,
    );
  const form = h(
    "form.card",
    { onsubmit: (event) => (event.preventDefault(), run("export", state.exporting)) },
    h(
      "label.field",
      "A new folder, or a new .csv or .json file, on the server's machine",
      h("input", { required: true, value: exporting.out, oninput: ({ target }) => set({ out: target.value }) }),
    ),
    box("confirmed", "Only answers and known photos"),
    box("split", "Split into train, val and test (80%, 10%, 10%)"),
    primary("Export", null, busy),
  );
  const about =
    "The backbone is trained on these photos and your answers, which takes minutes or more. Then they are sorted again, and answers stay. Undo takes it back.";
  return [
    heading("Export and tune"),
    section("export", "Export", "by class, without the junk", form, job?.title === "Export" && jobCard(job)),
    section(
      "tune",
      "Tune",
      "",
      h(
        "div.card",
        h("p", about),
        button("Start tuning", () => run("tune"), busy),
      ),
      job?.title === "Tuning" && jobCard(job),
    ),
  ];
}

function jobCard(job) {
  const [isRunning, [stage, share]] = [job.state === "running", job.progress ?? []];
  return h(
    "div.card#job",
    { "data-state": job.state },
    h("header", h("b", jobWords(job)), isRunning && link("Stop", () => run("stop"))),
    isRunning && [
      h("progress", { key: share >= 0, max: 100, "aria-label": job.title, ...(share >= 0 && { value: share }) }),
      h("p.soft", stage),
    ],
    job.lines.map((line) => h("code", line)),
  );
}
