// Talking to the server. It holds the truth: an action shows only once it has answered, and so has saved it.

const POLL = 1000; // milliseconds between looks for the changes of other tabs and commands
const STOPPED =
  "The server has stopped, so nothing more is saved. Run mmncd review again, and open the address that it prints.";
const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) =>
  `${path}?${new URLSearchParams({ ...query, token, edition: state.view.edition })}`;

async function ask(url, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(url, options).catch(() => Promise.reject(new Error(STOPPED)));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// `buttons` are offered beside the text.
function tell(text, { isError = false, buttons = [] } = {}) {
  const notice = { text, isError, buttons };
  update({ notice });
  setTimeout(() => state.notice === notice && update({ notice: null }), isError ? 12000 : 7000);
}

const complain = (error) => void tell(error.message, { isError: true });

// An answer that was overtaken by a newer one leaves the view alone.
function receive({ view, problems, job }) {
  if (view?.version > state.view.version) {
    if (view.batches.length > state.view.batches.length) {
      tell("A batch has been added.", { buttons: [link("Show", () => openTab("batch", { notice: null }))] });
    }
    if (view.edition !== state.view.edition) {
      lookups.clear();
      update({ ...BY_ROW, filter: NO_FILTER });
    }
    for (const [key, entry] of lookups) if (entry.stamp !== entry.stampNow()) lookups.delete(key); // no longer drawn
    update({ view });
  }
  const hasEnded = state.job?.state === "running" && job && job.state !== "running";
  if (hasEnded) tell(jobWords(job), { isError: job.state === "failed" });
  if (JSON.stringify([problems, job]) !== JSON.stringify([state.problems, state.job])) update({ problems, job });
}

async function poll() {
  if (!document.hidden) {
    const fail = () => state.problems[0] === STOPPED || update({ problems: [STOPPED] });
    await ask(address("status", { version: state.view.version })).then(receive, fail);
  }
  setTimeout(poll, POLL);
}

let queue = Promise.resolve();

// Actions run in the order in which they were asked for, and one that is under way is not asked for again.
// This resolves to whether it was done.
function act(name, body = {}, { isQuiet = false, buttons } = {}) {
  const [url, key] = [address(`actions/${name}`), name + JSON.stringify(body)];
  if (state.pending.includes(key)) return Promise.resolve(false);
  update({ pending: [...state.pending, key], notice: null });
  const done = (answer) => {
    const { undo: step } = answer.view;
    receive(answer);
    if (!isQuiet) tell(`Saved: ${step.words}.`, { buttons: [...(buttons ?? []), link("Undo", () => undo(step))] });
    return true;
  };
  const over = () => update({ pending: state.pending.filter((other) => other !== key) });
  return (queue = queue.then(() => ask(url, body).then(done, complain).finally(over)));
}

const lookups = new Map();
const LASTING = ["places", "similar"]; // these change only with the photos or the backbone

// For use while drawing: what the server last answered, if anything. It is asked again when the project has changed.
function lookUp(name, body = {}) {
  const key = name + JSON.stringify(body);
  const stampNow = () => (LASTING.includes(name) ? state.view.summary.fingerprint : state.view.version);
  const [entry, stamp] = [lookups.get(key) ?? lookups.set(key, { stampNow }).get(key), stampNow()];
  if (entry.stamp !== stamp && state.problems[0] !== STOPPED) {
    entry.stamp = stamp;
    const keep = (value) => entry.stamp === stamp && ((entry.value = value), update());
    ask(address(`lookups/${name}`), body).then(keep, (error) => lookups.get(key) === entry && complain(error));
  }
  return entry.value;
}
