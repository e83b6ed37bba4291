// The map: one dot for each photo of a sample. `mode.places` has each one's row, and its x and y from 0 to 1.

const CAPTIONS = 28;
const REACH = 0.05; // how near the pointer must be to a dot, as a share of the map

const dots = derived(
  () => [mode.places(), members()],
  (places, shown) => {
    const passes = new Uint8Array(state.view.ids.length);
    for (const rows of shown.values()) for (const row of rows) passes[row] = 1;
    const all = (places ?? []).map(([row, x, y]) => ({ row, x, y }));
    const inside = all.filter(({ row }) => passes[row]);
    const groups = [...Map.groupBy(inside, ({ row }) => classOf(row))];
    const width = Math.min(0.018, 0.44 / Math.sqrt(all.length || 1)); // just under the gap that the layout leaves
    return {
      inside,
      groups,
      outside: all.filter(({ row }) => !passes[row]),
      width,
      isSample: inside.length < passes.filter(Boolean).length,
    };
  },
);

const outline = perList((some) => some.map(({ x, y }) => `M${x} ${y}h0`).join(""));
const quantile = (values, share) => Float32Array.from(values).sort()[Math.floor(values.length * share)];
const crown = perList((some) => [
  quantile(
    some.map(({ x }) => x),
    0.5,
  ),
  quantile(
    some.map(({ y }) => y),
    0.2,
  ),
]);

// While the mouse is over a class's card or caption, the dots of the other classes fade.
const lighting = ({ id }) => ({
  onpointerenter: ({ pointerType }) => pointerType === "mouse" && update({ lit: id }),
  onpointerleave: () => update({ lit: null }),
});

function dotAt({ currentTarget, clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(currentTarget.getScreenCTM().inverse());
  const distance = (dot) => (dot ? Math.hypot(dot.x - x, dot.y - y) : REACH);
  return dots().inside.reduce((best, dot) => (distance(dot) < distance(best) ? dot : best), null);
}

function mapPanel() {
  const { inside, groups, outside, width, isSample } = dots();
  const pointed = inside.find(({ row }) => row === state.pointed);
  const isLit = groups.some(([item]) => item.id === state.lit);
  const props = {
    viewBox: "0 0 1 1",
    "stroke-width": width,
    role: "img",
    "aria-label": "Map of the pile",
    onpointermove: (event) =>
      event.pointerType === "mouse" && dotAt(event)?.row !== state.pointed && update({ pointed: dotAt(event)?.row }),
    onpointerleave: () => update({ pointed: null }),
    onclick: (event) => dotAt(event) && update({ pointed: null, viewer: { rows: [dotAt(event).row], index: 0 } }),
  };
  const path = ([item, own]) =>
    h("path.dots", {
      key: item.id,
      d: outline(own),
      style: colourOf(item),
      "data-faded": isLit && state.lit !== item.id,
    });
  return section(
    "map",
    "Map",
    `${isSample ? "a sample of " : ""}${photos(inside.length)}`,
    h(
      "div.panel",
      h(
        "div.map",
        h(
          "svg",
          props,
          h("path.outside", { d: outline(outside) }),
          groups.map(path),
          pointed && h("circle", { cx: pointed.x, cy: pointed.y, r: width * 0.8 }),
        ),
        captions(groups),
        pointed && preview(pointed),
      ),
      h(
        "p",
        "Similar photos lie close together, and known classes are grey. A dot opens its photo, and a name its class.",
      ),
    ),
  );
}

// They are text of the page's own size, whatever the map's. One that would cover another is left out.
function captions(groups) {
  const [side, placed] = [$(".map")?.clientWidth || 300, []];
  for (const [item, own] of groups
    .toSorted(([a, some], [b, others]) => b.isNew - a.isNew || others.length - some.length)
    .slice(0, CAPTIONS)) {
    const half = (Math.min(titleOf(item).length, 15) * 4 + 4) / side;
    const [x, y] = [Math.min(Math.max(crown(own)[0], half), 1 - half), Math.max(crown(own)[1] - 16 / side, 0)];
    if (placed.every((other) => Math.abs(other.x - x) > other.half + half || Math.abs(other.y - y) > 18 / side))
      placed.push({ item, x, y, half });
  }
  return placed.map(({ item, x, y }) => {
    const props = {
      key: item.id,
      style: `left: ${100 * x}%; top: ${100 * y}%`,
      onclick: () => goToClass(item),
      ...lighting(item),
    };
    return h("button.caption", props, titleOf(item));
  });
}

const preview = ({ row, x, y }) =>
  h(
    "figure#preview",
    { style: `${x > 0.5 ? "left" : "right"}: 0; ${y > 0.5 ? "top" : "bottom"}: 0` },
    picture(row),
    h("b", titleOf(classOf(row))),
    standing(row),
  );
