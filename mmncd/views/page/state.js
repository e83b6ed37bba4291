// The one place that holds the state, and what follows from it. Only `update` changes it.

const JUNK = -2;
const [GUESS, ANSWER, KNOWN] = [0, 1, 2]; // a row's source
const NO_FILTER = { batch: "", source: "", confidence: "" };

const state = {
  view: JSON.parse($("#data").textContent), // the project, as describing.py has it
  tab: location.hash.slice(1),
  filter: NO_FILTER,
  shown: {}, // by list: how many of its items, where a person has asked for more
  drafts: {}, // by class: a name that is typed, and not in the project
  viewer: null, // { rows, index }
  pointed: null, // the row and the class under the mouse
  lit: null,
};

// What differs between the report and the served page. offline.js or live.js fills it in.
const mode = {};

let drawing = null;

// Resolves once the page shows the changes.
function update(changes = {}) {
  Object.assign(state, changes);
  return (drawing ??= Promise.resolve().then(() => ((drawing = null), draw())));
}

// `work` is done again only when one of its `inputs` is another.
function derived(inputs, work) {
  let [last, value] = [[], null];
  return () => {
    const now = inputs();
    if (now.some((input, index) => input !== last[index])) [last, value] = [now, work(...now)];
    return value;
  };
}

// `work` is done once for each list. Every view and every filter makes new lists.
function perList(work) {
  const values = new WeakMap();
  return (list) => values.get(list) ?? values.set(list, work(list)).get(list);
}

const fromView = (work) => derived(() => [state.view], work);
const classes = fromView((view) => new Map(view.classes.map((item) => [item.id, item])));
const batchOf = fromView((view) => view.batches.flatMap(({ size }, batch) => Array(size).fill(batch)));

// By class: its rows, the surest first. Batch 0 holds the known photos, and the others are the pile.
const byClass = (rows) => Map.groupBy(rows, (row) => state.view.ids[row]);
const known = fromView((view) => byClass(Array(view.batches[0].size).keys()));
const pile = fromView(({ ids, batches }) => byClass(surestFirst([...ids.keys()].slice(batches[0].size))));

// Sorting plain numbers is several times as fast as sorting with a comparison.
function surestFirst(rows) {
  const { scores } = state.view;
  const keys = new Float64Array(rows.map((row) => (10000 - scores[row]) * scores.length + row));
  return [...keys.sort()].map((key) => key % scores.length);
}

const members = derived(
  () => [pile(), state.filter, tab().batch?.()],
  (all, filter, batch) => {
    const passes = passing({ ...filter, batch: batch ?? filter.batch });
    return new Map([...all].map(([id, rows]) => [id, rows.filter(passes)]));
  },
);

function passing({ batch, source, confidence }) {
  const [batches, { sources, scores }] = [batchOf(), state.view];
  const [low, high] = confidence.split("-").map((percent) => 100 * percent);
  return (row) =>
    (!batch || batches[row] === Number(batch)) &&
    (!source || sources[row] === Number(source)) &&
    (!confidence || (sources[row] === GUESS && low <= scores[row] && scores[row] < high));
}

const classOf = (row) => classes().get(state.view.ids[row]);
const isGuess = (row) => state.view.sources[row] === GUESS;
const newClasses = () => state.view.classes.filter((item) => item.isNew);
const lastBatch = () => state.view.batches.length - 1;
const titleOf = (item) => item?.name || item?.label || "";
const atHand = perList((rows) => rows.filter(mode.has));
const examplesOf = ({ id }) => [
  ...atHand(known().get(id) ?? []).slice(0, 2),
  ...atHand(pile().get(id) ?? []).slice(0, 50),
];

// Steps of the golden angle keep any number of hues far apart.
const colourOf = ({ id, isNew }) =>
  `--colour: ${isNew ? `oklch(${[0.6, 0.76, 0.68][id % 3]} 0.16 ${260 + id * 137.5})` : "var(--grey)"}`;

// ---- Words

const numeral = new Intl.NumberFormat("en").format;
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (value, one, many = `${one}s`) => `${numeral(value)} ${value === 1 ? one : many}`;
const photos = (value) => counted(value, ...state.view.unit);
const plain = (name) => name.normalize("NFC").trim().split(/\s+/).join(" ");
const sameName = (name) => plain(name).toLowerCase();
const batchName = (batch) => `batch ${batch}, ${state.view.batches[batch].name}`;
const standing = (row) =>
  [`${Math.floor(state.view.scores[row] / 100)}% sure`, "your answer", "known"][state.view.sources[row]];
