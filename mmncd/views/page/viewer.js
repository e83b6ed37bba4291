// Dialogs, and a photo as large as there is one.

// `name` is the entry of the state that holds the dialog open.
function dialog(name, label, heading, ...children) {
  const close = () => update({ [name]: null });
  const onclick = ({ target, currentTarget: box, offsetX: x, offsetY: y }) => {
    if (target === box && (x < 0 || y < 0 || x > box.offsetWidth || y > box.offsetHeight)) close();
  };
  const closer = h("button.plain.close", { "aria-label": "Close", autofocus: name !== "picker", onclick: close }, "✕");
  return h(`dialog#${name}`, { "aria-label": label, oncancel: close, onclick }, h("header", heading, closer), children);
}

// A thumbnail stands in while the photo loads. A box is shown beside its frame.
function large(row) {
  const { box, isAway } = mode.details(row) ?? {};
  const [x, y, width, height, across, down] = box ?? [];
  const frame = mode.frame(row);
  const marks = ["edge", "mark"].map((name) => h(`rect.${name}`, { x, y, width, height }));
  const image = h("image", { href: frame, width: across, height: down, preserveAspectRatio: "none" });
  return h(
    "div.views",
    { key: row },
    h("div.large", picture(row), box === null && frame && !isAway && h("img", { alt: "", src: frame })),
    box &&
      frame &&
      h(
        "svg.frame",
        { viewBox: `0 0 ${across} ${down}`, role: "img", "aria-label": "The box within its frame" },
        image,
        marks,
      ),
    (isAway || (box && !frame)) &&
      h(
        "p.away",
        `The file of this ${box ? "box's frame" : "photo"} is gone or has changed, so only what the result holds is shown.`,
      ),
  );
}

const pathOf = (row) => h("bdi.path", mode.details(row)?.path ?? "\u00a0");
const viewedRow = () => state.viewer?.rows[state.viewer.index];

function step(by) {
  const { rows, index } = state.viewer;
  if (index + by in rows) update({ viewer: { rows, index: index + by } });
}

function viewer() {
  const [row, { rows, index }] = [viewedRow(), state.viewer];
  const batch = batchOf()[row];
  const stepper = (text, label, by) =>
    h(
      "button.plain.again",
      { "aria-label": label, "aria-disabled": `${!(index + by in rows)}`, onclick: () => step(by) },
      text,
    );
  const title = link(h("b", titleOf(classOf(row))), () => goToClass(classOf(row), batch === 0), {
    title: "Go to this class",
  });
  const about = h("span.soft", standing(row), batch > 0 && lastBatch() > 1 && ` · ${batchName(batch)}`);
  const heading = [
    h("div", title, " ", about, pathOf(row)),
    stepper("‹", "Previous photo", -1),
    stepper("›", "Next photo", 1),
  ];
  return dialog("viewer", "Photo", heading, large(row), mode.viewerTools?.(row));
}

addEventListener("keydown", ({ key, target, altKey }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && topLayer().id === "viewer" && !altKey && !target.matches(".open")) step(by);
});
