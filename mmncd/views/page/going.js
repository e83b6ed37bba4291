// Going from tab to tab, and the browser's Back, which closes a dialog first.

const scrolls = {}; // by tab
let isGuarded = false; // whether the browser's history ends with an entry for Back to use up

async function showTab(id, changes) {
  scrolls[tab().id] = scrollY;
  await update({ ...changes, tab: id, viewer: null, lit: null });
  $(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  scrollTo(0, changes ? 0 : (scrolls[id] ?? 0));
  if (!$("nav").contains(document.activeElement)) $("main").focus({ preventScroll: true });
}

// With `changes` to the state, the tab has new content, and opens at its top.
function openTab(id, changes) {
  history[isGuarded || id === tab().id ? "replaceState" : "pushState"](null, "", `#${id}`);
  isGuarded = false;
  return showTab(id, changes);
}

// The entry stays when its dialog is closed in another way. Taking it away is not instant, and could close the next.
function guardDialogs() {
  if (isGuarded || !$("dialog")) return;
  history.pushState(null, "");
  isGuarded = true;
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => {
  const wasGuarded = isGuarded;
  isGuarded = false;
  if ($("dialog")) update({ [topLayer().id]: null });
  else if (wasGuarded) history.back();
  else showTab(location.hash.slice(1));
});

// The second click of a double click does nothing, wherever it lands, but on what is made to be pressed `.again`.
function dropRepeat(event) {
  if (event.detail < 2 || event.target.closest(".again, input, select")) return;
  event.stopPropagation();
  event.preventDefault();
}
addEventListener("click", dropRepeat, true);
addEventListener("resize", () => update());
