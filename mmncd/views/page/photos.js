// Photos in lists.

const PAGE = 60; // items that a list shows at first, and that it grows by

const picture = (row) =>
  row !== undefined && h("img", { key: row, loading: "lazy", draggable: "false", alt: "", src: mode.thumbnail(row) });
const link = (text, onclick, props = {}) => h("button.link", { onclick, ...props }, text);
const show = (list, count) => update({ shown: { ...state.shown, [list]: count } });

// The first `count` of `rows`. The viewer steps through all of them. Tab stops at the first, and arrows go on from it.
function tiles(rows, { count, caption, extra } = {}) {
  const tile = (row, index) => {
    const props = {
      "aria-label": `${titleOf(classOf(row))}, ${standing(row)}`,
      "data-row": row,
      tabindex: index ? -1 : 0,
      onclick: (event) => mode.takesClick?.(row, event) || update({ viewer: { rows, index } }),
    };
    return h(
      "div.tile",
      { key: row, "data-answered": state.view.sources[row] === ANSWER },
      h("button.open", props, picture(row)),
      mode.tick?.(row),
      caption &&
        h(
          "small",
          { title: caption(row).join(" ") },
          caption(row).map((line) => h("bdi", line)),
        ),
      extra?.(row, index),
    );
  };
  return h("div.photos", rows.slice(0, count).map(tile));
}

function showMore(list, total, first = PAGE) {
  const count = state.shown[list] ?? first;
  const onclick = () => show(list, count + PAGE);
  return (
    count < total &&
    h("button.link.further.again", { onclick }, `Show more (${numeral(count)} of ${numeral(total)} shown)`)
  );
}

const grid = (list, rows, { first = PAGE, ...options } = {}) => [
  tiles(rows, { ...options, count: state.shown[list] ?? first }),
  showMore(list, rows.length, first),
];

addEventListener("keydown", (event) => {
  const { key, target, altKey } = event;
  const [x, y] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key] ?? [];
  if (x === undefined || altKey || !target.matches(".open")) return;
  event.preventDefault();
  const all = $$(".open", topLayer()).filter((other) => other.offsetParent);
  const from = target.getBoundingClientRect();
  const distance = (other) => {
    const to = other.getBoundingClientRect();
    return (to.y - from.y) * y > 5 ? Math.abs(to.y - from.y) * 10 + Math.abs(to.x - from.x) : Infinity;
  };
  (x
    ? all[all.indexOf(target) + x]
    : all.reduce((best, other) => (distance(other) < distance(best) ? other : best), target)
  )?.focus();
});
